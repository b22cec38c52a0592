import type { OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import { Cancellation } from "../../upstreams/protocol/cancellation.ts";
import type { Responder, ResponseHeaders } from "../downstream/http-exchange.ts";
import { MAX_BACKLOG_BYTES, SLICE_BYTES, STALL_MS } from "../downstream/slow-readers.ts";
import type { Encoded } from "../downstream/wire.ts";

const STREAM_HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

const writing = new Set<SocketResponder>();

/** Whether some client is still being sent a large answer or an event, which a shutdown should wait for. */
export const isWriting = () => writing.size > 0;

/** Writes to a client's socket, and drops a client that stops reading. */
export class SocketResponder implements Responder {
  readonly hangUp = new Cancellation();
  #backlog: Buffer[] = [];
  #backlogBytes = 0;
  #stall: NodeJS.Timeout | undefined;
  #isEnding = false;

  /** @param corsHeaders Set by the CORS layer for this request, if any. */
  constructor(
    private readonly response: ServerResponse,
    private readonly corsHeaders: OutgoingHttpHeaders | undefined,
  ) {
    response.on("close", () => {
      if (this.#stall) this.#stopWaiting();
      if (!response.writableEnded) this.hangUp.cancel("The client has hung up");
    });
  }

  respond(status: number, body: Encoded = "", headers?: ResponseHeaders): void {
    const { response } = this;
    if (response.headersSent) {
      this.end();
      return;
    }
    const parts = typeof body === "string" ? [body] : body;
    const length = parts.reduce((sum, part) => sum + Buffer.byteLength(part), 0);
    const own =
      length === 0 ? { "content-length": 0 } : { "content-type": "application/json", "content-length": length };
    response.writeHead(status, headers || this.corsHeaders ? { ...this.corsHeaders, ...own, ...headers } : own);
    if (length >= SLICE_BYTES) {
      this.#isEnding = true;
      this.#enqueue(buffersOf(body));
    } else if (typeof body === "string") response.end(body);
    else {
      response.cork();
      for (const part of parts) response.write(part);
      response.end();
    }
  }

  open(headers?: ResponseHeaders): void {
    this.response.writeHead(200, { ...this.corsHeaders, ...STREAM_HEADERS, ...headers }).flushHeaders();
  }

  write(text: Encoded): void {
    if (this.#backlogBytes > MAX_BACKLOG_BYTES) this.response.destroy();
    else if (!this.#isEnding) this.#enqueue(buffersOf(text));
  }

  end(): void {
    this.#isEnding = true;
    if (!this.#stall) this.#pump();
  }

  #enqueue(parts: readonly Buffer[]): void {
    for (const part of parts) {
      this.#backlogBytes += part.length;
      for (let at = 0; at < part.length; at += SLICE_BYTES) this.#backlog.push(part.subarray(at, at + SLICE_BYTES));
    }
    if (!this.#stall) this.#pump();
  }

  #stopWaiting(): void {
    clearTimeout(this.#stall);
    this.#stall = undefined;
    writing.delete(this);
  }

  /** Hands the socket about one slice, and goes on when it has taken that. */
  readonly #pump = (): void => {
    const { response } = this;
    this.#stopWaiting();
    if (response.destroyed || response.writableEnded) return;
    let bytes = 0;
    const count = this.#backlog.findIndex(({ length }) => {
      bytes += length;
      return bytes >= SLICE_BYTES;
    });
    const slices = this.#backlog.splice(0, count === -1 ? this.#backlog.length : count + 1);
    this.#backlogBytes -= bytes;
    const last = slices.pop();
    const isDone = this.#isEnding && this.#backlog.length === 0;
    if (!last && !isDone) return;
    this.#stall = setTimeout(() => response.destroy(), STALL_MS);
    writing.add(this);
    response.cork();
    for (const slice of slices) response.write(slice);
    if (isDone) response.end(last);
    else {
      response.write(last, this.#pump);
      response.uncork();
    }
  };
}

function buffersOf(encoded: Encoded): Buffer[] {
  return [encoded].flat().map((part) => (typeof part === "string" ? Buffer.from(part) : part));
}

/** Writes past Fastify, keeping the headers that the CORS layer has set. */
export function responderFor(reply: FastifyReply): SocketResponder {
  const fromPage = reply.request.raw.headers.origin !== undefined;
  return new SocketResponder(reply.raw, fromPage ? (reply.getHeaders() as OutgoingHttpHeaders) : undefined);
}
