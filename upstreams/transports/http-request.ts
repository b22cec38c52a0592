import { StringDecoder } from "node:string_decoder";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { Agent, type Dispatcher } from "undici";
import { oversizeFailure, UpstreamFailure } from "../failure.ts";
import type { HttpHeaders } from "../protocol/headers.ts";

// The server's `timeout` is the only limit on a call, so undici's own are off.
const agent = new Agent({ headersTimeout: 0, bodyTimeout: 0 });

const MAX_REDIRECTS = 3;
// Room for the field names and the event id around the data of an event.
const EVENT_FRAME_BYTES = 1024;

export interface HttpRequestOptions {
  readonly url: URL;
  readonly method: "GET" | "POST" | "DELETE";
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string;
  readonly maxBytes: number;
  onStart?(status: number, headers: HttpHeaders): void;
  onEvent?(event: EventSourceMessage): void;
  /** Takes an event stream's bytes as they come, in place of `onEvent`. */
  onStreamChunk?(chunk: Buffer): void;
  /** Takes any other successful response's bytes as they come. Without it they are collected. */
  onBodyChunk?(chunk: Buffer): void;
  onRetry?(ms: number): void;
}

export interface HttpOutcome {
  /** 0 if no response came. */
  readonly status: number;
  /** Empty for an event stream. */
  readonly body: string;
  readonly failure?: UpstreamFailure;
}

/** One request, whose response is collected or read as events. It is a bare undici handler, since streams are slow. */
export class HttpRequest implements Dispatcher.DispatchHandler {
  /** Never rejects. */
  readonly outcome: Promise<HttpOutcome>;
  #finish!: (outcome: HttpOutcome) => void;
  #finished = false;
  #controller: Dispatcher.DispatchController | undefined;
  #aborted: UpstreamFailure | undefined;
  #url: URL;
  #redirect: URL | undefined;
  #redirects = 0;
  #status = 0;
  #chunks: Buffer[] = [];
  #bytes = 0;
  #readEvents: ((chunk: Buffer) => void) | undefined;

  constructor(private readonly options: HttpRequestOptions) {
    this.outcome = new Promise((resolve) => {
      this.#finish = (outcome) => {
        this.#finished = true;
        resolve(outcome);
      };
    });
    this.#url = options.url;
    this.#dispatch();
  }

  abort(failure?: UpstreamFailure): void {
    if (this.#finished) return;
    this.#aborted ??= failure ?? new UpstreamFailure("cancelled", "was no longer waited for");
    this.#controller?.abort(this.#aborted);
  }

  #dispatch(): void {
    const { method, headers, body } = this.options;
    const { origin, pathname, search } = this.#url;
    this.#controller = undefined;
    agent.dispatch({ origin, path: pathname + search, method, headers, body }, this);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#aborted) controller.abort(this.#aborted);
  }

  onResponseStart(_controller: unknown, status: number, headers: HttpHeaders): void {
    if (status < 200) return;
    this.#status = status;
    this.#redirect = this.#sameOriginRedirect(status, headers.location);
    if (this.#redirect) return;
    if (status === 200 && /^text\/event-stream/i.test(String(headers["content-type"]))) {
      this.#readEvents = this.options.onStreamChunk ?? this.#eventReader();
    } else if (status === 200) this.#readEvents = this.options.onBodyChunk;
    this.options.onStart?.(status, headers);
  }

  onResponseData(_controller: unknown, chunk: Buffer): void {
    if (this.#redirect) return;
    this.#bytes += chunk.length;
    if (this.#readEvents) this.#readEvents(chunk);
    else if (this.#bytes <= this.options.maxBytes) this.#chunks.push(chunk);
    else this.abort(oversizeFailure(this.options.maxBytes));
  }

  onResponseEnd(): void {
    if (this.#redirect) {
      this.#url = this.#redirect;
      this.#dispatch();
    } else this.#finish({ status: this.#status, body: Buffer.concat(this.#chunks).toString(), failure: this.#aborted });
  }

  onResponseError(_controller: unknown, error: NodeJS.ErrnoException): void {
    // undici starts a request only on an open connection, so before that nothing was sent.
    const failure = this.#controller
      ? new UpstreamFailure("broken", "dropped the connection", error.message)
      : new UpstreamFailure("unreachable", `cannot be reached (${error.code ?? "no connection"})`, error.message);
    this.#finish({ status: this.#status, body: "", failure: this.#aborted ?? failure });
  }

  /** Frameworks redirect `/mcp` to `/mcp/`. Another origin must not get the server's credentials. */
  #sameOriginRedirect(status: number, location: HttpHeaders[string]): URL | undefined {
    if ((status !== 307 && status !== 308) || typeof location !== "string") return undefined;
    const target = URL.parse(location, this.#url.href);
    return target?.origin === this.#url.origin && this.#redirects++ < MAX_REDIRECTS ? target : undefined;
  }

  #eventReader(): (chunk: Buffer) => void {
    const { maxBytes, onEvent, onRetry } = this.options;
    const decoder = new StringDecoder();
    const parser = createParser({
      onRetry,
      maxBufferSize: maxBytes + EVENT_FRAME_BYTES,
      onError: ({ type }) => {
        if (type === "max-buffer-size-exceeded") this.abort(oversizeFailure(maxBytes));
      },
      onEvent: (event) => {
        if (Buffer.byteLength(event.data) > maxBytes) this.abort(oversizeFailure(maxBytes));
        else if (!this.#aborted) onEvent?.(event);
      },
    });
    return (chunk) => {
      if (!this.#aborted) parser.feed(decoder.write(chunk));
    };
  }
}

export function statusFailure({ status, body }: HttpOutcome): UpstreamFailure {
  const detail = body.slice(0, 500);
  if (status === 401 || status === 403) {
    return new UpstreamFailure("unreachable", `refused the gateway's credentials (HTTP ${status})`, detail);
  }
  // A 5xx may come from a proxy that had passed the request on.
  return new UpstreamFailure(status < 500 ? "refused" : "broken", `answered HTTP ${status}`, detail);
}
