import type { Logger } from "pino";
import type { UpstreamSettings } from "./endpoint.ts";
import { asFailure, UpstreamFailure } from "./failure.ts";
import { type Greeting, offers } from "./handshake.ts";
import type { Link, LinkOwner } from "./link.ts";
import { ListKeeper } from "./list-keeper.ts";
import { listen } from "./listen.ts";
import { CAPABILITIES, type Capability, type Listing } from "./listing.ts";
import type { Call } from "./pending.ts";
import type { Probe } from "./probe.ts";
import { Cancellation } from "./protocol/cancellation.ts";
import type { Era } from "./protocol/eras.ts";
import type { JsonObject } from "./protocol/json.ts";
import { isAtLeast, type LogLevel } from "./protocol/log-levels.ts";
import { ErrorCode, errorReply, type Notification, type Reply } from "./protocol/messages.ts";
import { capabilityFor } from "./protocol/questions.ts";
import { type Subscriber, Subscriptions } from "./subscriptions.ts";
import type { Tenant } from "./tenant.ts";
import { ToldRoots } from "./told-roots.ts";
import { after, backoffMs, within } from "./waiting.ts";

const FIRST_LISTS_MS = 2000;
const LISTEN_MS = 1000;
const HEALTH_CHECK_MS = 10_000;
// A server that lasts this long is not in a loop of crashes.
const STABLE_MS = 30_000;

/** The pool that a connection belongs to. */
export interface ConnectionHost {
  readonly settings: UpstreamSettings;
  readonly log: Logger;
  readonly probe: Probe;
  readonly isFailing: boolean;
  maxBytes(): number;
  listed(connection: Connection, listing: Listing): void;
  reportHealth(failure: UpstreamFailure | undefined): void;
  askedForRoots(): void;
  /** For messages that belong to no call. */
  notified(connection: Connection, notification: Notification): void;
  asked(connection: Connection, question: Notification, withdrawn: Cancellation): Promise<Reply>;
}

interface Live {
  readonly link: Link;
  readonly greeting: Greeting;
  readonly lists: ListKeeper;
  readonly since: number;
  logLevel?: LogLevel;
}

/** One tenant's hold on a server. It outlasts its links: when one breaks, it opens the next. */
export class Connection implements LinkOwner {
  readonly log: Logger;
  readonly capabilities: JsonObject;
  readonly roots: ToldRoots;
  readonly subscriptions = new Subscriptions();
  listing: Listing | undefined;
  /** Whether a client has reached the present link, so that its lists may show what that client did. */
  isUsed = false;
  lastUsedAt = Date.now();
  /** Why the last start failed. */
  failure: UpstreamFailure | undefined;
  #live: Live | undefined;
  #opening: Link | undefined;
  #starting: Promise<Live> | undefined;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;
  #requests = 0;
  #onIdle: (() => void) | undefined;
  readonly #stopped = new Cancellation();

  /** @param room Resolves when the process that made room for this one has ended. */
  constructor(
    private readonly host: ConnectionHost,
    public tenant: Tenant,
    private readonly room: Promise<unknown> | undefined,
  ) {
    this.log = host.log;
    this.capabilities = tenant.capabilities;
    this.roots = new ToldRoots(tenant.roots);
  }

  get isReady(): boolean {
    return this.#live !== undefined && !this.#starting && !this.roots.applied;
  }

  get isStarting(): boolean {
    return this.#starting !== undefined && !this.failure;
  }

  get isStopped(): boolean {
    return this.#stopped.cancelled;
  }

  get isBusy(): boolean {
    return this.#requests > 0 || this.subscriptions.haveListeners;
  }

  get link(): Link | undefined {
    return this.#live?.link;
  }

  get era(): Era | undefined {
    return this.#live?.link.era;
  }

  /** The start or the fetch after which `listing` may differ. */
  pendingLists(asked?: Capability): Promise<unknown> | undefined {
    this.#live?.lists.revalidate(this.isUsed ? this.lastUsedAt : 0, asked);
    if (!this.#starting) return this.#live?.lists.pending;
    return this.#starting.then(
      ({ lists }) => lists.pending,
      () => {},
    );
  }

  /** Starts in the background, and logs a failure. */
  start(): void {
    if (!this.#live && !this.#starting) this.#start().catch(() => {});
  }

  /** Rejects at once, with the last failure, while waiting to try again. */
  async ready(): Promise<void> {
    await this.#use(() => undefined);
  }

  request(method: string, params: JsonObject, call: Call): Promise<Reply> {
    const timeoutMs = this.host.settings.timeout * 1000;
    return this.#use((live) => {
      this.isUsed = true;
      const send = () => live.link.request(method, params, { call, timeoutMs });
      const raised = call.logLevel && this.raiseLogging(call.logLevel, call.choseLogLevel);
      return raised ? raised.then(send) : send();
    });
  }

  subscribe(uri: string, subscriber: Subscriber): Promise<Reply> {
    return this.#use(({ link }) => this.subscriptions.add(link, uri, subscriber));
  }

  /** A legacy server has one level for all its clients: the lowest that any wants. The gateway filters for each. */
  raiseLogging(level: LogLevel, wasChosen: boolean): Promise<unknown> | undefined {
    const live = this.#live;
    if (!live || (live.logLevel ? isAtLeast(level, live.logLevel) : !wasChosen)) return undefined;
    if (live.link.era === "modern" || !offers(live.greeting, "logging")) return undefined;
    live.logLevel = level;
    return live.link.request("logging/setLevel", { level }, { timeoutMs: LISTEN_MS }).catch(() => {});
  }

  async checkHealth(): Promise<void> {
    const link = this.#live?.link;
    // A server at work may be too busy to answer, and its calls say enough.
    if (!link || link.isBusy) return;
    try {
      await link.request(link.era === "modern" ? "server/discover" : "ping", {}, { timeoutMs: HEALTH_CHECK_MS });
      this.host.reportHealth(undefined);
    } catch (error) {
      if (!link.failure) this.troubled(link, asFailure(error), asFailure(error).kind !== "session-lost");
    }
  }

  async stop(): Promise<void> {
    this.#stopped.cancel("Stopped");
    clearTimeout(this.#retry);
    await Promise.all([this.#live?.link.close(), this.#opening?.close()]);
  }

  /** Resolves when no call is in flight. */
  idle(): Promise<void> {
    return new Promise((resolve) => {
      this.#onIdle = resolve;
      if (this.#requests === 0) resolve();
    });
  }

  maxBytes(): number {
    return this.host.maxBytes();
  }

  opening(link: Link): void {
    this.#opening = link;
  }

  notified(notification: Notification, call: Call | "several-sessions" | undefined): void {
    const changed = CAPABILITIES.find((name) => notification.method === `notifications/${name}/list_changed`);
    if (changed) void this.#live?.lists.refresh([changed]);
    else if (notification.method === "notifications/resources/updated")
      this.subscriptions.deliver(notification.params ?? {});
    else if (call === undefined || notification.method === "notifications/elicitation/complete") {
      this.host.notified(this, notification);
    } else if (call !== "several-sessions") call.notify(notification);
  }

  async asked(question: Notification, call: Call | undefined, withdrawn: Cancellation): Promise<Reply> {
    const capability = capabilityFor(question.method);
    if (!capability || !this.capabilities[capability]) {
      return errorReply(ErrorCode.methodNotFound, `The client does not offer ${question.method}`);
    }
    if (capability === "roots" && this.#opening) {
      this.host.askedForRoots();
      return this.roots.answer(question, call, withdrawn, this.#opening);
    }
    return call ? call.ask(question, withdrawn) : this.host.asked(this, question, withdrawn);
  }

  troubled(link: Link, failure: UpstreamFailure, usable: boolean): void {
    const live = this.#live;
    if (live?.link !== link) return;
    if (usable) {
      this.host.reportHealth(failure);
      return;
    }
    this.log.warn({ detail: failure.detail }, `the server ${failure.message}`);
    this.#live = undefined;
    link.retire();
    if (Date.now() - live.since > STABLE_MS) this.#failures = 0;
    this.#startLater();
  }

  async #use<T>(work: (live: Live) => Promise<T> | T, mayResend = true): Promise<T> {
    this.#requests++;
    let live = this.isReady ? this.#live : undefined;
    try {
      live ??= await this.#whenLive();
      const outcome = await work(live);
      if (this.host.isFailing) this.host.reportHealth(undefined);
      return outcome;
    } catch (error) {
      const failure = asFailure(error);
      if (live && failure.kind === "unreachable") this.troubled(live.link, failure, true);
      if (!live || failure.kind !== "session-lost") throw failure;
      // The server refused the request without running it, so it is safe to send again.
      this.troubled(live.link, failure, false);
      if (!mayResend) throw failure;
      return await this.#use(work, false);
    } finally {
      this.lastUsedAt = Date.now();
      if (--this.#requests === 0) this.#onIdle?.();
    }
  }

  async #whenLive(): Promise<Live> {
    if (this.failure) throw this.failure;
    const live = await (this.#starting ?? this.#live ?? this.#start());
    await this.roots.applied;
    return live;
  }

  #start(): Promise<Live> {
    clearTimeout(this.#retry);
    this.#starting = this.#open().finally(() => {
      this.#starting = undefined;
    });
    return this.#starting;
  }

  #startLater(): void {
    if (this.isStopped) return;
    this.#retry = after(backoffMs(++this.#failures), () => this.start());
  }

  async #open(): Promise<Live> {
    const { endpoint, era } = this.tenant;
    try {
      await this.room;
      const { link, greeting } = await this.host.probe.open(
        { endpoint, owner: this, stopped: this.#stopped },
        era === "legacy",
      );
      const lists = new ListKeeper(link, greeting, (listing) => this.host.listed(this, listing));
      const live = { link, greeting, lists, since: Date.now() };
      if (link.era === "modern") await this.#listenForChanges(live);
      if (link.failure) throw link.failure;
      this.#live = live;
      this.failure = undefined;
      this.isUsed = false;
      this.host.reportHealth(undefined);
      this.subscriptions.restore(link);
      await within(FIRST_LISTS_MS, lists.refresh());
      return live;
    } catch (error) {
      const { message, detail } = asFailure(error);
      const failure = new UpstreamFailure("unreachable", message, detail);
      if (this.isStopped) throw failure;
      if (this.failure?.message !== message) this.log.error({ detail }, `the server ${message}`);
      this.failure = failure;
      this.host.reportHealth(failure);
      this.#startLater();
      throw failure;
    }
  }

  async #listenForChanges({ link, greeting, lists }: Live): Promise<void> {
    const announced = CAPABILITIES.filter((name) => offers(greeting, name, "listChanged"));
    if (announced.length === 0) return;
    const filter = Object.fromEntries(announced.map((name) => [`${name}ListChanged`, true]));
    const listening = listen(link, filter, new Cancellation(), () => void lists.refresh());
    await within(
      LISTEN_MS,
      listening.catch(() => {}),
    );
  }
}
