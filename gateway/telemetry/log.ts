import { type DestinationStream, destination, type Logger, levels, pino, stdTimeFunctions, symbols } from "pino";
import { stringifyJson } from "../../upstreams/protocol/json.ts";
import { UsageError } from "../cli/usage-error.ts";

// Past this much unwritten text, lines are dropped: a stalled reader of stderr must not stall the gateway.
const MAX_BACKLOG_BYTES = 16 * 1024 * 1024;

/** JSON lines on stderr, so that no text from a client or a server can pass for a line of its own. */
export function createLog(defaultLevel: string): Logger {
  const level = process.env.MODEGATE_LOG_LEVEL?.trim().toLowerCase() || defaultLevel;
  const known = [...Object.keys(levels.values), "silent"];
  if (!known.includes(level)) throw new UsageError(`MODEGATE_LOG_LEVEL must be one of ${known.join(", ")}`);
  const stderr = destination({ dest: 2, sync: false, maxLength: MAX_BACKLOG_BYTES });
  return pino({ level, base: undefined, timestamp: stdTimeFunctions.isoTime }, stderr);
}

/** An `info` line with its own time. It goes past pino's writer, which would round a client's large integers. */
export function logExactly(log: Logger, fields: { readonly time: string }, msg: string): void {
  if (!log.isLevelEnabled("info")) return;
  const stream: DestinationStream = Reflect.get(log, symbols.streamSym);
  stream.write(`${stringifyJson({ level: levels.values.info, ...fields, msg })}\n`);
}
