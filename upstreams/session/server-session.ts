import type { Logger } from "pino";
import { asUnreachable, Throttled, UpstreamFailure } from "../failure.ts";
import type { Cancellation } from "../protocol/cancellation.ts";
import type { Era } from "../protocol/eras.ts";
import { InFlight } from "../protocol/in-flight.ts";
import type { JsonObject } from "../protocol/json.ts";
import { idNearEnds, type Overflow } from "../protocol/lines.ts";
import { type MemoryBudget, Reservation, SMALL_BYTES } from "../protocol/memory-budget.ts";
import {
  ErrorCode,
  errorReply,
  isRequest,
  isRequestId,
  isResponse,
  type Message,
  metaOf,
  type Notification,
  type Reply,
  type Request,
  type RequestId,
} from "../protocol/messages.ts";
import { dropBlankFields } from "../protocol/sloppy.ts";
import { createdTask } from "../protocol/tasks.ts";
import { LogBudget, NoiseAllowance } from "../transports/noise.ts";
import type { TransportFactory } from "../transports/open.ts";
import type { Output, Receiver, Transport } from "../transports/transport.ts";
import { after, backoffMs } from "../waiting.ts";
import { Inbox, type Recipient } from "./inbox.ts";
import { ModernMeta } from "./modern-meta.ts";
import { type Call, type Pending, sentId, type TaskFollower } from "./pending.ts";
import { answeredId, garbledReply, questionId, readMessages } from "./read-messages.ts";

export interface SessionOwner extends Recipient {
  readonly log: Logger;
  /** What the gateway declares to the server. */
  readonly capabilities: JsonObject;
  readonly memory: MemoryBudget;
  /** Whose share of the memory holds what belongs to no call. */
  readonly account: string;
  /** Whether the credentials are one caller's own. */
  readonly isPersonal: boolean;
  /** Takes an account's tokens out of the server's output, before a client, the log or the audit can have any of it. */
  withoutTokens(output: string): string;
  /** The wait that the server has asked of these credentials. */
  readonly wait: Throttled | undefined;
  throttled(failure: Throttled): void;
  missedNotifications(): void;
  maxBytes(): number;
  /** A handshake is about to begin on this session. */
  opening(session: ServerSession): void;
  /** The session takes no more requests, or with `usable` has a fault but may recover. */
  faulted(session: ServerSession, failure: UpstreamFailure, usable: boolean): void;
}

export interface RequestOptions {
  readonly call?: Call;
  readonly cancellation?: Cancellation;
  readonly timeoutMs?: number;
  /** Sets the era of one request, before the session's own is known. */
  readonly era?: Era;
  /** Marks a `subscriptions/listen`, which stays open. */
  onAcknowledged?(params: Notification["params"]): void;
}

/** One live process or HTTP session: sends requests, and matches the replies to them. */
export class ServerSession implements Receiver {
  readonly transport: Transport;
  readonly log: Logger;
  readonly noise = new NoiseAllowance();
  era: Era = "legacy";
  failure: UpstreamFailure | undefined;
  suspension: Promise<void> | undefined;
  /** Resolves once the session is closed and its process, if it has one, has ended. */
  readonly ended: Promise<void>;
  readonly #pending = new InFlight<number, Pending>();
  readonly #inbox: Inbox;
  readonly #modernMeta: ModernMeta;
  readonly #warnings = new LogBudget();
  /** The requests in flight, but for those that stay open. */
  #working = 0;
  #lastId = 0;
  #onIdle: (() => void) | undefined;
  #onResumed: (() => void) | undefined;
  #onEnded: (() => void) | undefined;
  #closing: Promise<void> | undefined;

  constructor(
    open: TransportFactory,
    private readonly owner: SessionOwner,
  ) {
    this.log = owner.log;
    this.#inbox = new Inbox(this.#pending, owner);
    this.#modernMeta = new ModernMeta(owner.capabilities);
    this.ended = new Promise((resolve) => {
      this.#onEnded = resolve;
    });
    this.transport = open(this);
    // The server may still be at work on the requests of whoever had the session before.
    if (this.transport.hasSession) this.#lastId = Date.now();
  }

  get isOverStreamableHttp(): boolean {
    return this.transport.abandon !== undefined;
  }

  get isBusy(): boolean {
    return this.#working > 0;
  }

  get wait(): Throttled | undefined {
    return this.owner.wait;
  }

  /** Rejects with an UpstreamFailure if no reply comes. */
  request(method: string, params: JsonObject, options: RequestOptions = {}): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const { call, onAcknowledged, cancellation = call?.cancellation, era = this.era, timeoutMs } = options;
      if (cancellation?.cancelled) throw new UpstreamFailure("cancelled", "was not called");
      if (this.failure) throw asUnreachable(this.failure);
      const { wait } = this;
      if (wait) throw wait;
      const id = ++this.#lastId;
      const progressToken = metaOf(params)?.progressToken;
      const timer = this.#watch(id, cancellation, timeoutMs);
      const sentAt = Date.now();
      this.#put({ id, call, sentAt, progressToken, onAcknowledged, timer, openQuestions: 0, resolve, reject });
      void this.transport.send(this.#stamped(id, method, params, era, call), call?.headers);
    });
  }

  follow(taskId: string, follower: TaskFollower): void {
    if (this.failure) follower.sessionEnded(this.failure);
    else this.#inbox.follow(taskId, follower);
  }

  /** Ends the handshake. A probe that the server has ignored must not keep the session busy. */
  settleOn(era: Era): void {
    this.era = era;
    for (const id of this.#pending.keys()) {
      this.failed(id, new UpstreamFailure("cancelled", "did not answer the probe"));
      this.transport.abandon?.(id);
    }
  }

  close(failure = new UpstreamFailure("broken", "was stopped")): Promise<void> {
    this.failure ??= failure;
    this.#closing ??= this.transport.close().then(this.#onEnded);
    for (const id of this.#pending.keys()) this.failed(id, failure);
    this.#inbox.followers?.sessionEnded(this.failure);
    this.#inbox.withdrawAll("The server has gone");
    this.resume();
    return this.#closing;
  }

  /** Closes once the requests in flight have their replies. */
  retire(): void {
    this.#onIdle = () => void this.close();
    if (!this.isBusy) this.#onIdle();
  }

  maxBytes(): number {
    return this.owner.maxBytes();
  }

  reservation(request?: RequestId): Reservation {
    const { memory, account } = this.owner;
    return new Reservation(memory, this.#pending.get(sentId(request))?.call?.caller ?? account);
  }

  overflowFailure(overflow: Overflow): UpstreamFailure {
    const message =
      overflow === "too-long"
        ? `sent a result over limits.resultBytes (${this.maxBytes()} bytes)`
        : `ran the call, but what it sent ${this.owner.memory.refusal}`;
    return new UpstreamFailure("oversize", message);
  }

  holdsToken(text: string): boolean {
    return this.owner.withoutTokens(text) !== text;
  }

  received(output: Output, stream?: RequestId): boolean {
    if (typeof output !== "string") {
      output.room.release();
      void this.#handle(output.message, stream);
      return true;
    }
    const text = this.owner.withoutTokens(output);
    const room = text.length > SMALL_BYTES ? this.reservation(stream ?? answeredId(text, text)) : undefined;
    const messages = readMessages(text, room, stream);
    if (messages === "no-room") {
      room?.release();
      return this.dropped(text, text, messages, stream);
    }
    // A question is held until it is answered. All else is handed on now, and whoever takes it counts it.
    const answersRoom = room && messages.some(isRequest) ? room : undefined;
    if (!answersRoom) room?.release();
    if (messages.length === 0) this.#skip(text, stream);
    const answers = messages.map((message) => this.#handle(message, stream));
    if (answersRoom) releaseAfter(answers, answersRoom);
    return messages.length > 0;
  }

  dropped(head: string, tail: string, overflow: Overflow, stream?: RequestId): boolean {
    const id = stream ?? answeredId(head, tail);
    if (id !== undefined) {
      this.failed(id, this.overflowFailure(overflow));
      this.transport.abandon?.(id);
    } else if (this.#warnings.spend()) {
      const setting = overflow === "too-long" ? "limits.resultBytes" : "limits.bufferedBytes";
      this.log.warn({ start: this.owner.withoutTokens(head).slice(0, 200) }, `skipped a line over ${setting}`);
    }
    if (id === undefined) this.#refuseQuestion(questionId(head, tail), overflow);
    return id !== undefined;
  }

  unsent(message: Message): void {
    const { refusal } = this.owner.memory;
    if (isRequest(message)) {
      this.failed(message.id, new UpstreamFailure("refused", `was not called, since the request ${refusal}`));
    } else if (isResponse(message) && message.result) {
      void this.transport.send({ id: message.id, ...errorReply(ErrorCode.internalError, `The answer ${refusal}`) });
    } else if (this.#warnings.spend()) this.log.warn(`a message for the server ${refusal}`);
  }

  /** One caller's credentials that were refused are not tried again until a request of that caller's succeeds. */
  refusedCredentials(): void {
    if (!this.owner.isPersonal || this.failure) return;
    this.suspension ??= new Promise((resolve) => {
      this.#onResumed = resolve;
    });
  }

  /** For what the gateway tries again of its own accord. It waits out a suspension, and ends with the session. */
  afterBackoff(failures: number, retry: () => void): void {
    after(Math.max(backoffMs(failures), this.wait?.retryAfterMs ?? 0), async () => {
      await this.suspension;
      if (!this.failure) retry();
    });
  }

  resume(): void {
    this.suspension = undefined;
    this.#onResumed?.();
  }

  failed(id: RequestId, failure: UpstreamFailure): void {
    if (failure instanceof Throttled) this.owner.throttled(failure);
    this.#take(sentId(id))?.reject(failure);
  }

  missedNotifications(): void {
    this.owner.missedNotifications();
  }

  suspect(failure: UpstreamFailure): void {
    if (!this.failure) this.owner.faulted(this, failure, failure.kind !== "session-lost");
  }

  closed(failure: UpstreamFailure): void {
    if (this.failure) return;
    if (failure instanceof Throttled) this.owner.throttled(failure);
    void this.close(failure);
    this.owner.faulted(this, failure, false);
  }

  #stamped(id: number, method: string, params: JsonObject, era: Era, call: Call | undefined): Message {
    const sent = metaOf(params);
    const meta = sent?.progressToken === undefined ? sent : { ...sent, progressToken: id };
    if (era === "legacy") return { id, method, params: meta === sent ? params : { ...params, _meta: meta } };
    const encodedMeta = this.#modernMeta.encode(meta, call);
    return { id, method, params: params._meta === undefined ? params : { ...params, _meta: undefined }, encodedMeta };
  }

  /** Apart from `request`, since a closure made there would keep the params and the reply as long as the call. */
  #watch(id: number, cancellation: Cancellation | undefined, timeoutMs: number | undefined): Pending["timer"] {
    cancellation?.onCancel((reason) => this.#cancel(id, reason, new UpstreamFailure("cancelled", "was cancelled")));
    return timeoutMs === undefined ? undefined : after(timeoutMs, () => this.#timeOut(id, timeoutMs));
  }

  #put(pending: Pending): void {
    this.#pending.set(pending.id, pending);
    this.#inbox.began(pending);
    if (!pending.onAcknowledged) this.#working++;
  }

  #take(id: number): Pending | undefined {
    const pending = this.#pending.get(id);
    if (!pending) return undefined;
    this.#pending.delete(id);
    this.#inbox.ended(pending);
    if (!pending.onAcknowledged) this.#working--;
    clearTimeout(pending.timer);
    pending.timer = undefined;
    if (this.#onIdle && !this.isBusy) queueMicrotask(this.#onIdle);
    return pending;
  }

  /** A promise for a question, which resolves once it is answered. */
  #handle(message: Message, stream: RequestId | undefined): Promise<void> | undefined {
    if (isResponse(message)) this.#settle(sentId(message.error && stream ? stream : message.id), message);
    else if (isRequest(message)) return this.#answer(message, stream);
    else if (message.method === "notifications/cancelled") this.#withdrawn(message.params);
    else this.#inbox.notified(message, stream);
    return undefined;
  }

  #settle(id: number, reply: Reply): void {
    const pending = this.#take(id);
    if (!pending) return;
    this.transport.answered?.(id);
    if (reply.result) dropBlankFields(reply.result, this.era);
    const follower = pending.call?.follower;
    const task = follower && createdTask(reply, this.era);
    if (task) this.#inbox.follow(task.taskId, follower, pending);
    pending.resolve(reply);
  }

  /** The server would wait for its answer, and the call that it belongs to for the server. */
  #refuseQuestion(id: RequestId | undefined, overflow: Overflow): void {
    if (id === undefined) return;
    const fault = overflow === "too-long" ? "is over limits.resultBytes" : this.owner.memory.refusal;
    void this.transport.send({ id, ...errorReply(ErrorCode.internalError, `The question ${fault}`) });
  }

  #skip(text: string, stream: RequestId | undefined): void {
    if (text.trim() === "") return;
    if (this.#warnings.spend())
      this.log.warn({ start: text.slice(0, 200) }, "skipped output that is not a JSON-RPC message");
    // A garbled reply would otherwise leave its call waiting until the timeout.
    const failure = garbledReply(text);
    if (failure) this.#take(sentId(stream ?? idNearEnds(text)))?.reject(failure);
  }

  #timeOut(id: number, timeoutMs: number): void {
    // The time that a person takes to answer is not the server's. The answer restarts the timer.
    if (this.#pending.get(id)?.openQuestions) return;
    const message = `sent neither a result nor progress within its timeout (${timeoutMs / 1000} s)`;
    this.#cancel(id, "Timed out", new UpstreamFailure("timeout", message));
  }

  #cancel(id: number, reason: string, failure: UpstreamFailure): void {
    const pending = this.#take(id);
    if (!pending) return;
    pending.reject(failure);
    const { transport } = this;
    // In modern HTTP, closing the request's stream is the cancellation.
    if (this.era === "legacy" || !this.isOverStreamableHttp) {
      void transport.send({ method: "notifications/cancelled", params: { requestId: id, reason } });
    }
    transport.abandon?.(id);
  }

  /** A legacy server withdraws one of its questions, and a modern one ends a `subscriptions/listen`. */
  #withdrawn({ requestId, reason }: JsonObject = {}): void {
    if (!isRequestId(requestId)) return;
    if (this.era === "legacy") this.#inbox.withdraw(requestId, typeof reason === "string" ? reason : "Withdrawn");
    else if (this.#pending.get(sentId(requestId))?.onAcknowledged) this.#settle(sentId(requestId), { result: {} });
  }

  async #answer(question: Request, stream: RequestId | undefined): Promise<void> {
    const reply = await this.#inbox.answer(question, stream);
    if (!reply || this.failure) return;
    const { id } = question;
    void this.transport.send(reply.error ? { id, error: reply.error } : { id, result: reply.result });
  }
}

function releaseAfter(work: readonly unknown[], room: Reservation): void {
  void Promise.all(work).finally(() => room.release());
}
