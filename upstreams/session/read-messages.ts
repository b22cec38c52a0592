import { UnusableReply } from "../failure.ts";
import { MAX_DEPTH, type Outline, outlineOf, parseJson, TooDeepError, weightOf } from "../protocol/json.ts";
import { EDGE_BYTES, idNearEnds } from "../protocol/lines.ts";
import type { Reservation } from "../protocol/memory-budget.ts";
import { isResponse, type Message, type RequestId } from "../protocol/messages.ts";
import { serverMessage } from "../protocol/sloppy.ts";

const MAX_LINES = 100_000;
const CLOSERS: Readonly<Record<string, string>> = { "{": "}", "[": "]" };
const BARE_REPLY = /^\s*\{\s*"(?:id|result|error)"/;
const STARTS_AS_REQUEST = /^[^{]*\{[^{]*"method"/;

/**
 * The messages in a piece of a server's output: none if it is noise.
 * @param room Grows by what the messages take of the heap, before they are parsed.
 * @param stream The request on whose own stream the output came.
 */
export function readMessages(output: string, room: Reservation | undefined, stream?: RequestId): Message[] | "no-room" {
  if (!output.includes('"jsonrpc"') && (stream === undefined || !BARE_REPLY.test(output))) return [];
  const text = output.trim();
  const messages = parseEach([text], room, stream);
  if (messages === "no-room" || messages.length > 0) return messages;
  // Some HTTP servers, the protocol's reference server among them, answer with one message on each line.
  const lines = text.split("\n", MAX_LINES);
  if (lines.length > 1 && lines.every((line) => line.startsWith("{"))) return parseEach(lines, room, stream);
  // A banner that lacks its newline runs into the next reply. A request after noise is more likely a debug echo.
  const start = text.search(/\{\s*"(?:jsonrpc|id|result|error)"/);
  const afterBanner = start > 0 ? parseEach([text.slice(start)], room, undefined) : [];
  return afterBanner === "no-room" ? afterBanner : afterBanner.filter(isResponse);
}

function parseEach(
  texts: readonly string[],
  room: Reservation | undefined,
  stream: RequestId | undefined,
): Message[] | "no-room" {
  const messages: Message[] = [];
  room?.release();
  for (const text of texts) {
    const outline = room && outlineOf(text);
    if (room && !room.grow(weightOf(text, outline))) return "no-room";
    for (const value of valuesIn(text, outline)) {
      const message = serverMessage(value, stream);
      if (message) messages.push(message);
    }
  }
  return messages;
}

function valuesIn(text: string, outline: Outline | undefined): unknown[] {
  // An exception costs as much as a hundred lines that are turned away here.
  if (CLOSERS[text.charAt(0)] !== text.trimEnd().at(-1)) return [];
  try {
    const value = parseJson(text, MAX_DEPTH, outline);
    return Array.isArray(value) ? value : [value];
  } catch {
    return [];
  }
}

/** The request that a text answers, by its two ends. A server's own requests have ids too, which are not ours. */
export function answeredId(head: string, tail: string): RequestId | undefined {
  const start = head.slice(0, EDGE_BYTES);
  return STARTS_AS_REQUEST.test(start) ? undefined : idNearEnds(start.slice(start.indexOf("{")), tail);
}

/** The id of a server's own request, by the two ends of its text. */
export function questionId(head: string, tail: string): RequestId | undefined {
  const start = head.slice(0, EDGE_BYTES);
  return STARTS_AS_REQUEST.test(start) ? idNearEnds(start.slice(start.indexOf("{")), tail) : undefined;
}

/** For output that holds no message: what went wrong, if it looks as though it was meant as a reply. */
export function garbledReply(text: string): UnusableReply | undefined {
  if (!text.includes('"jsonrpc"')) return undefined;
  const start = text.slice(0, 200);
  if (!/^\s*\{.*"(?:result|error)"\s*:/s.test(start) || start.includes('"method"')) return undefined;
  const flaw = isTooDeep(text) ? `a reply nested deeper than ${MAX_DEPTH} levels` : "a malformed reply";
  return new UnusableReply(`sent ${flaw}`, start);
}

function isTooDeep(text: string): boolean {
  try {
    parseJson(text, MAX_DEPTH);
    return false;
  } catch (error) {
    return error instanceof TooDeepError;
  }
}
