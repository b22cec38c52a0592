import type { Writable } from "node:stream";
import { parseJson } from "./json.ts";
import { isRequestId, type RequestId } from "./messages.ts";

const NEWLINE = 0x0a;
const EDGE_BYTES = 512;

interface LineHandlers {
  maxBytes(): number;
  line(text: string): void;
  /** Gets the two ends of a line that was too long to keep. */
  oversize(head: string, tail: string): void;
}

/** Splits a byte stream into lines, in linear time and bounded memory however the chunks fall. */
export class LineReader {
  #parts: Buffer[] = [];
  #bytes = 0;
  #oversizeHead: string | undefined;

  constructor(private readonly handlers: LineHandlers) {}

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      if (this.#bytes === 0 && end - start <= this.handlers.maxBytes()) {
        this.handlers.line(chunk.toString("utf8", start, end));
      } else {
        this.#keep(chunk.subarray(start, end));
        this.flush();
      }
      start = end + 1;
    }
    if (start < chunk.length) this.#keep(chunk.subarray(start));
  }

  /** Ends the current line, as the end of the stream does. */
  flush(): void {
    if (this.#bytes === 0) return;
    const text = Buffer.concat(this.#parts).toString();
    const head = this.#oversizeHead ?? (this.#bytes > this.handlers.maxBytes() ? text : undefined);
    this.#parts = [];
    this.#bytes = 0;
    this.#oversizeHead = undefined;
    if (head === undefined) this.handlers.line(text);
    else this.handlers.oversize(head, text);
  }

  #keep(part: Buffer): void {
    this.#parts.push(part);
    this.#bytes += part.length;
    if (this.#oversizeHead === undefined && this.#bytes <= Math.max(EDGE_BYTES, this.handlers.maxBytes())) return;
    this.#oversizeHead ??= Buffer.concat(this.#parts, EDGE_BYTES).toString();
    this.#parts = [Buffer.concat(this.#parts.slice(-EDGE_BYTES)).subarray(-EDGE_BYTES)];
  }
}

/** Joins lines that are written back to back into one write, which saves both sides a system call for each. */
export class LineWriter {
  #waiting = "";

  constructor(private readonly stream: Writable) {}

  write(line: string): void {
    if (this.#waiting === "") process.nextTick(this.flush);
    this.#waiting += `${line}\n`;
  }

  readonly flush = (): void => {
    if (this.#waiting !== "" && this.stream.writable) this.stream.write(this.#waiting);
    this.#waiting = "";
  };
}

const ID = String.raw`"id"\s*:\s*(-?(?:0|[1-9]\d*)(?:\.0)?|"[\w .:-]*")`;
const SHORT_MEMBER = String.raw`"(?:jsonrpc|method)"\s*:\s*"[^"]*"`;
const LEADING_ID = new RegExp(String.raw`^\s*\{\s*(?:${SHORT_MEMBER}\s*,\s*)*${ID}\s*,`);
const TRAILING_ID = new RegExp(String.raw`,\s*${ID}\s*(?:,\s*${SHORT_MEMBER}\s*)*\}\s*$`);

/** The id of a message that cannot be parsed. A message has one long member, so its id is near one of the ends. */
export function idNearEnds(head: string, tail = head): RequestId | undefined {
  const text = (LEADING_ID.exec(head.slice(0, EDGE_BYTES)) ?? TRAILING_ID.exec(tail.slice(-EDGE_BYTES)))?.[1];
  const id = text && parseJson(text);
  return isRequestId(id) ? id : undefined;
}
