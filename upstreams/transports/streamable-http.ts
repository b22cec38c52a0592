import { setTimeout as delay } from "node:timers/promises";
import type { HttpSession, UrlEndpoint } from "../endpoint.ts";
import { CredentialsRefused, sessionLost, UnusableReply, UpstreamFailure } from "../failure.ts";
import { isWebPage, statusFailure } from "../outbound/failures.ts";
import { Peer } from "../outbound/peer.ts";
import { retryAfterMs } from "../outbound/retry-after.ts";
import { MODERN_VERSION } from "../protocol/eras.ts";
import { type HeaderValues, setStandardHeaders } from "../protocol/headers.ts";
import { InFlight } from "../protocol/in-flight.ts";
import { MAX_DEPTH, parseJson } from "../protocol/json.ts";
import { SMALL_BYTES } from "../protocol/memory-budget.ts";
import {
  encodeMessage,
  isRequest,
  isResponse,
  type Message,
  type Reply,
  type RequestId,
  toMessage,
} from "../protocol/messages.ts";
import { endOfTurn } from "../protocol/turns.ts";
import { after, backoffMs, within } from "../waiting.ts";
import { EventReader } from "./event-reader.ts";
import { type HttpOutcome, HttpRequest, type HttpRequestOptions, isEventStream } from "./http-request.ts";
import { LineStream } from "./line-stream.ts";
import { type Outgoing, outgoing } from "./outgoing.ts";
import type { Source } from "./pace.ts";
import type { Receiver, Transport } from "./transport.ts";

const POST_HEADERS = { accept: "application/json, text/event-stream", "content-type": "application/json" };
// V8 copies an object quickly, but is slow to add a key to the copy. A header that is left undefined is not sent.
const BLANK_HEADERS: HeaderValues = {
  "mcp-protocol-version": undefined,
  "mcp-method": undefined,
  "mcp-name": undefined,
};
const NO_REPLY = "ended its response without a reply";
const GOODBYE_MS = 1000;
// No call's timeout ends the POST of a notification or an answer.
const ACCEPT_MS = 120_000;
// Some servers send no headers until they have an event.
const STREAM_OPEN_MS = 250;
// A server that has never given a stream may be one that says so with a 500.
const NEVER_OPENED_PAUSE_MS = 300_000;

/** One logical event stream, which a legacy server may spread over several responses. */
interface Stream {
  /** Undefined for the stream that belongs to no request. */
  readonly id?: RequestId;
  current?: HttpRequest;
  lastEventId?: string;
  retryMs?: number;
  /** For a response that stays open, and that some servers send as lines of JSON rather than as events. */
  readonly isStanding?: boolean;
  /** The server has answered 202, and is to reply on the stream that belongs to no request. */
  isDeferred?: boolean;
  onStart?(isOpen: boolean): void;
}

export class StreamableHttpTransport implements Transport {
  readonly #peer: Peer;
  readonly #streams = new InFlight<RequestId | undefined, Stream>();
  #headers: Readonly<Record<string, string>>;
  #postForm: { readonly base: HeaderValues; readonly headers: HeaderValues } | undefined;
  #isListening = false;
  #endsSession = true;

  constructor(
    endpoint: UrlEndpoint,
    private readonly receiver: Receiver,
  ) {
    this.#peer = new Peer(endpoint);
    this.#headers = this.#peer.headers;
    if (!endpoint.session) return;
    this.#headers = { ...this.#headers, "mcp-session-id": endpoint.session.id };
    this.setVersion(endpoint.session.version);
    // It may have tasks that this process knows nothing of.
    this.leaveSessionOpen();
  }

  send(message: Message, extraHeaders?: Readonly<Record<string, string>>): Promise<void> | undefined {
    // One that was refused may have left a session behind.
    if (isRequest(message) && message.method === "initialize") this.#headers = this.#peer.headers;
    const headers = this.#headersFor(message, extraHeaders);
    const body = outgoing(message, encodeMessage(message), this.receiver);
    if (!body) return undefined;
    if (!isRequest(message)) return this.#post(headers, body);
    return this.#request(message.id, message.method, headers, body);
  }

  get hasSession(): boolean {
    return "mcp-session-id" in this.#headers;
  }

  get session(): HttpSession | undefined {
    const { "mcp-session-id": id, "mcp-protocol-version": version } = this.#headers;
    return id && version ? { id, version } : undefined;
  }

  leaveSessionOpen(): void {
    this.#endsSession = false;
  }

  answered(id: RequestId): void {
    const request = this.#streams.get(id)?.current;
    this.#streams.delete(id);
    request?.letGo();
  }

  abandon(id: RequestId | undefined): void {
    this.#streams.get(id)?.current?.abort();
    this.#streams.delete(id);
  }

  setVersion(version: string): void {
    this.#headers = { ...this.#headers, "mcp-protocol-version": version };
  }

  async listen(): Promise<void> {
    await within(STREAM_OPEN_MS, new Promise<void>((answered) => void this.#keepListening(answered)));
  }

  async close(): Promise<void> {
    for (const id of this.#streams.keys()) this.abandon(id);
    if (!this.hasSession || !this.#endsSession) return;
    const goodbye: Stream = {};
    await within(GOODBYE_MS, this.#fetch(goodbye, "DELETE", this.#headers));
    goodbye.current?.abort();
  }

  #headersFor(message: Message, extra: HeaderValues | undefined): HeaderValues {
    const request = isResponse(message) ? undefined : message;
    const isModern = "encodedMeta" in message;
    if (this.#postForm?.base !== this.#headers) {
      this.#postForm = { base: this.#headers, headers: { ...BLANK_HEADERS, ...this.#headers, ...POST_HEADERS } };
    }
    const headers = Object.assign({ ...this.#postForm.headers }, extra);
    if (isModern) headers["mcp-protocol-version"] = MODERN_VERSION;
    // `initialize` may go to a modern server, which wants the method named on every POST.
    if (request && (isModern || request.method === "initialize")) setStandardHeaders(headers, request);
    return headers;
  }

  async #post(headers: HeaderValues, { bytes, room }: Outgoing): Promise<void> {
    const stream: Stream = {};
    const deadline = after(ACCEPT_MS, () => stream.current?.abort());
    await this.#fetch(stream, "POST", headers, bytes);
    clearTimeout(deadline);
    room.release();
  }

  async #request(id: RequestId, method: string, headers: HeaderValues, body: Outgoing): Promise<void> {
    const stream: Stream = { id, isStanding: method === "subscriptions/listen" };
    this.#streams.set(id, stream);
    let outcome = await this.#fetch(stream, "POST", headers, body.bytes);
    const accepted = outcome.status === 200;
    if (accepted && outcome.body !== "") await endOfTurn();
    this.#readBody(id, method, outcome);
    // 2025-11-25, "Resumability and Redelivery": a stream with event ids goes on through GET.
    while (this.#streams.has(id) && this.#canResume(stream, outcome)) {
      await delay(stream.retryMs ?? backoffMs(1));
      if (this.#streams.has(id)) outcome = await this.#get(stream);
    }
    body.room.release();
    // No one waits for the reply to a ping, and the 202 shows life.
    stream.isDeferred = outcome.status === 202 && this.#isListening && method !== "ping";
    if (!stream.isDeferred && this.#streams.delete(id)) this.receiver.failed(id, this.#unanswered(outcome, accepted));
  }

  /** A JSON-RPC error is the reply whatever its status, unless the status says more than the error does. */
  #readBody(id: RequestId, method: string, outcome: HttpOutcome): void {
    const { status, headers, body } = outcome;
    const statusSaysMore =
      status === 401 || (status === 403 && method === "initialize") || retryAfterMs(status, headers) > 0;
    const mayBeReply = status === 200 && !isWebPage(outcome) ? body !== "" : body.includes('"jsonrpc"');
    if (this.#forgotSession(outcome)) this.receiver.failed(id, sessionLost());
    else if (mayBeReply && !statusSaysMore) this.receiver.received(body, status === 403 ? undefined : id);
  }

  #unanswered(outcome: HttpOutcome, accepted: boolean): UpstreamFailure {
    const isSuccess = outcome.status < 300 && !(isWebPage(outcome) && outcome.body !== "");
    const failure = outcome.failure ?? (isSuccess ? undefined : statusFailure(outcome, this.#peer.endpoint));
    if (!failure) return new UnusableReply(NO_REPLY, `HTTP ${outcome.status}`);
    if (failure instanceof CredentialsRefused) failure.reply = errorIn(outcome.body);
    // Once the request was accepted, no later refusal shows that it did not run.
    const mayHaveRun = failure.kind === "oversize" || failure.kind === "broken";
    return !accepted || mayHaveRun ? failure : new UpstreamFailure("broken", NO_REPLY, failure.fullText);
  }

  async #keepListening(onAnswered: () => void): Promise<void> {
    let hasOpened = false;
    let hasFailed = false;
    const onStart = (isOpen: boolean) => {
      if (isOpen && hasFailed) this.receiver.missedNotifications();
      this.#isListening = isOpen;
      hasOpened ||= isOpen;
      onAnswered();
    };
    const stream: Stream = { onStart };
    this.#streams.set(undefined, stream);
    for (let drops = 0; this.#streams.has(undefined); ) {
      const began = Date.now();
      const outcome = await this.#get(stream);
      hasFailed = !this.#isListening;
      this.#stoppedListening();
      // A server that never gave a stream has none to give, whatever lasting status it says that with.
      if (!hasOpened && !mayPass(outcome)) return;
      if (outcome.failure?.kind === "unreachable") this.receiver.suspect(outcome.failure);
      if (this.#forgotSession(outcome)) return this.receiver.suspect(sessionLost());
      drops = Date.now() - began > 10_000 ? 1 : drops + 1;
      const pauseMs = backoffMs(drops, hasOpened ? undefined : NEVER_OPENED_PAUSE_MS);
      const askedMs = [stream.retryMs ?? 0, retryAfterMs(outcome.status, outcome.headers)];
      await delay(Math.max(pauseMs, ...askedMs, this.receiver.wait?.retryAfterMs ?? 0), undefined, { ref: false });
      await this.receiver.suspension;
    }
  }

  #stoppedListening(): void {
    this.#isListening = false;
    for (const id of this.#streams.keys()) {
      if (id === undefined || !this.#streams.get(id)?.isDeferred) continue;
      this.#streams.delete(id);
      this.receiver.failed(id, new UpstreamFailure("broken", NO_REPLY));
    }
  }

  #get(stream: Stream): Promise<HttpOutcome> {
    const resume = stream.lastEventId ? { "last-event-id": stream.lastEventId } : undefined;
    return this.#fetch(stream, "GET", { ...this.#headers, accept: "text/event-stream", ...resume });
  }

  async #fetch(stream: Stream, method: HttpRequestOptions["method"], headers: HeaderValues, body?: Buffer) {
    stream.current = new HttpRequest({
      peer: this.#peer,
      method,
      headers,
      body,
      receiver: this.receiver,
      request: stream.id,
      onStart: (status, answered) => {
        const session = answered["mcp-session-id"];
        // Only the answer to `initialize` gives a session, and no version is agreed before that.
        if (typeof session === "string" && headers["mcp-protocol-version"] === undefined) {
          this.#headers = { ...this.#headers, "mcp-session-id": session };
        }
        stream.onStart?.(status === 200 && isEventStream(answered));
      },
      readerFor: (hasEvents, source) => {
        if (hasEvents) return this.#eventReader(stream, source);
        return stream.isStanding ? new LineStream({ receiver: this.receiver, source, request: stream.id }) : undefined;
      },
    });
    const outcome = await stream.current.outcome;
    stream.current = undefined;
    return outcome;
  }

  #eventReader(stream: Stream, source: Source): EventReader {
    const { receiver } = this;
    return new EventReader({
      receiver,
      source,
      request: stream.id,
      onOverflow: (overflow) => stream.current?.abort(receiver.overflowFailure(overflow)),
      onRetry: (ms) => {
        stream.retryMs = ms;
      },
      onEvent: ({ id, event = "message", data }) => {
        stream.lastEventId = id ?? stream.lastEventId;
        return event === "message" && receiver.received(data, stream.id);
      },
    });
  }

  #canResume({ lastEventId }: Stream, { status, failure }: HttpOutcome): boolean {
    return lastEventId !== undefined && status === 200 && failure?.kind !== "oversize";
  }

  /** The specification says 404, but servers built on the SDK's examples say 400. */
  #forgotSession({ status, body }: HttpOutcome): boolean {
    if (!this.hasSession) return false;
    return status === 404 || (status === 400 && /session|not initialized/i.test(body));
  }
}

/** Whether the same GET may get a stream later. A 409 says that the server still holds the last one. */
function mayPass({ status, failure }: HttpOutcome): boolean {
  return failure !== undefined || [408, 409, 425, 429].includes(status) || (status >= 500 && status !== 501);
}

/** The JSON-RPC error of a body that answers a request. One with no id is about the HTTP request alone. */
function errorIn(body: string): Reply | undefined {
  try {
    const message = body.length <= SMALL_BYTES ? toMessage(parseJson(body, MAX_DEPTH)) : undefined;
    return message && isResponse(message) && message.error && message.id !== null
      ? { error: message.error }
      : undefined;
  } catch {
    return undefined;
  }
}
