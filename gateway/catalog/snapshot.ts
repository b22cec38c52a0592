import { isDeepStrictEqual } from "node:util";
import { serverSteps, verdict } from "../../policies/access.ts";
import { Authenticator } from "../../policies/callers/authenticator.ts";
import { type Caller, hasMode } from "../../policies/callers/caller.ts";
import type { StoredCallers } from "../../policies/callers/stored-callers.ts";
import { CURRENT, currentSlugOf } from "../../policies/current-mode.ts";
import { type Mode, modesOf } from "../../policies/mode.ts";
import type { BucketStore } from "../../policies/rate-limit/bucket-store.ts";
import { RateLimiter } from "../../policies/rate-limit/limiter.ts";
import { outboundFetch } from "../../upstreams/outbound/fetch.ts";
import type { CurrentModes } from "../callers/current-modes.ts";
import { type Policy, protectedFilesOf } from "../config/policy.ts";
import { hideHostDetails } from "../telemetry/host-details.ts";
import { type Client, viewKeyOf } from "./client.ts";
import { type ModeSettings, ServedMode } from "./served-mode.ts";
import type { RunningServer, Servers } from "./servers.ts";
import { ModeView } from "./view.ts";
import { WithheldTools } from "./withheld-tools.ts";

const VIEWS_PER_CALLER = 256;

interface ModeRefusal {
  readonly status: 400 | 403 | 404 | 503;
  readonly message: string;
}

/** How the gateway faces its clients. On stdio there is one client, who owns the process. */
export type Reach = "stdio" | "loopback" | "public";

/** What the state adds to a policy. */
export interface Remembered extends StoredCallers {
  currentModes(): Pick<CurrentModes, "whyUnknown" | "choiceOf"> | undefined;
  /** Never rejects. */
  followCurrentModes(): Promise<unknown>;
}

interface Parts {
  readonly policy: Policy;
  readonly reach: Reach;
  /** Already under this policy. */
  readonly servers: Servers;
  readonly buckets: BucketStore;
  readonly previous?: Snapshot;
  readonly stored?: Remembered;
}

/** What a snapshot hands on to the next, so that a reload's work follows what it changed. */
interface Caches {
  readonly settings: ModeSettings & { readonly forwardedHeaders: readonly string[] };
  readonly withheld: WithheldTools;
  readonly modes: Map<string, ServedMode>;
  readonly views: WeakMap<Caller, Map<string, ModeView>>;
}

/** One policy, and all that is worked out from it. A reload replaces it in one step. */
export class Snapshot {
  readonly policy: Policy;
  readonly reach: Reach;
  readonly servers: Servers;
  readonly authenticator: Authenticator;
  readonly limiter: RateLimiter | undefined;
  /** Outside every root. */
  readonly protectedFiles: readonly string[];
  readonly #stored: Remembered | undefined;
  readonly #caches: Caches;
  readonly #isolatesSessions: boolean;
  /** Those of the caches' modes that are known to hold under this policy. */
  readonly #servedModes = new Map<Mode, ServedMode>();

  constructor({ policy, reach, servers, buckets, previous, stored }: Parts) {
    this.policy = policy;
    this.reach = reach;
    this.servers = servers;
    this.#stored = stored;
    const auth = reach === "stdio" ? undefined : policy.auth;
    const { publicUrl } = policy.server;
    this.authenticator = new Authenticator(auth, publicUrl, previous?.authenticator, outboundFetch, stored);
    this.limiter = policy.rateLimit ? new RateLimiter(policy.rateLimit, buckets) : undefined;
    this.protectedFiles = protectedFilesOf(policy);
    this.#isolatesSessions = servers.all.some(({ server }) => server.isolation === "session");
    this.#caches = cachesFor(policy, servers, previous ? previous.#caches : undefined);
  }

  get modes(): Mode[] {
    return modesOf(this.policy);
  }

  get withheld(): WithheldTools {
    return this.#caches.withheld;
  }

  /** What a request must wait for before `modeFor`. The callers' choices are read when `@current` is first asked for. */
  choicesPending(slug: string | undefined): Promise<unknown> | undefined {
    if (slug !== CURRENT) return undefined;
    const choices = this.#stored?.currentModes();
    return choices && !choices.whyUnknown ? undefined : this.#stored?.followCurrentModes();
  }

  modeFor(caller: Caller, slug: string | undefined): Mode | ModeRefusal {
    const { modes, implicitMode, defaultMode } = this.policy;
    if (slug === CURRENT) return implicitMode ? this.modeFor(caller, undefined) : this.#currentModeOf(caller);
    if (slug === undefined && !implicitMode) {
      const own = caller.modes.includes("*") ? modes : new Set(caller.modes.filter((name) => modes.has(name)));
      const [only] = own.size === 1 ? own.keys() : [defaultMode];
      if (only !== undefined) return this.modeFor(caller, only);
      return { status: 400, message: `Name a mode. You have: ${[...own.keys()].join(", ") || "none"}` };
    }
    const mode = slug === undefined || slug === implicitMode?.slug ? implicitMode : modes.get(slug);
    if (!mode) return { status: 404, message: "There is no such mode" };
    return hasMode(caller, mode.slug)
      ? mode
      : { status: 403, message: `The caller does not have the mode ${mode.slug}` };
  }

  serversOf(mode: Mode): readonly RunningServer[] {
    return this.#served(mode).servers;
  }

  /** For a client that was admitted earlier or elsewhere, perhaps under another policy. Undefined if it is not now. */
  admit({ caller, slug }: Pick<Client, "caller" | "slug">): { caller: Caller; mode: Mode } | undefined {
    const current = this.authenticator.recall(caller.identity, slug);
    const mode = current && this.modeFor(current, slug);
    return current && mode && !("status" in mode) ? { caller: current, mode } : undefined;
  }

  /** Undefined if this policy does not admit the client to its mode. */
  viewFor(client: Client): ModeView | undefined {
    const admitted = this.admit(client);
    return admitted && this.viewOf(admitted.mode, client, admitted.caller);
  }

  /** Asks for no proof of who the client is, so it also serves the made-up clients that inspect a policy. */
  viewOf(mode: Mode, client: Client, caller = client.caller): ModeView {
    const served = this.#served(mode);
    const key = this.#viewKey(client);
    let views = this.#caches.views.get(caller);
    let view = views?.get(key);
    if (view?.served === served) return view;
    if (!views || views.size >= VIEWS_PER_CALLER + 2 * this.policy.modes.size) views = new Map();
    view = new ModeView(served, this.servers, { ...client, caller });
    this.#caches.views.set(caller, views.set(key, view));
    return view;
  }

  #currentModeOf(caller: Caller): Mode | ModeRefusal {
    const choices = this.#stored?.currentModes();
    const cause = choices?.whyUnknown;
    if (cause) return { status: 503, message: `The current mode is not known. ${hideHostDetails(cause)}` };
    const slug = currentSlugOf(caller, this.policy, choices?.choiceOf(caller));
    return slug === undefined ? { status: 403, message: "The caller has no mode" } : this.modeFor(caller, slug);
  }

  #served(mode: Mode): ServedMode {
    let served = this.#servedModes.get(mode);
    if (served) return served;
    const { modes, settings, withheld } = this.#caches;
    const { emptyAllowlist } = this.policy;
    const servers = this.servers.all.filter(({ server }) => verdict(serverSteps(mode, server, emptyAllowlist)).allowed);
    served = modes.get(mode.slug);
    if (!served?.isSameAs(mode, servers)) served = new ServedMode(mode, servers, settings, withheld);
    modes.set(mode.slug, served);
    this.#servedModes.set(mode, served);
    return served;
  }

  #viewKey({ slug, era, capabilities, headers, session, viewKey }: Client): string {
    let key = session?.viewKey ?? viewKey ?? viewKeyOf(slug, era, capabilities);
    if (session && this.#isolatesSessions) key += session.id;
    for (const name of this.#caches.settings.forwardedHeaders) {
      key += `\n${headers[name] === undefined ? "" : `=${headers[name]}`}`;
    }
    return key;
  }
}

function cachesFor(policy: Policy, servers: Servers, previous: Caches | undefined): Caches {
  const settings = {
    maxToolNameLength: policy.maxToolNameLength,
    dropIn: policy.dropIn,
    pins: policy.lock?.pins,
    hasAuth: policy.auth !== undefined,
    listWaitSeconds: policy.limits.listWaitSeconds,
    // A view holds its servers' sandboxes.
    hiddenInSandboxes: servers.all.some(({ server }) => server.sandbox) ? protectedFilesOf(policy) : [],
    forwardedHeaders: [...new Set(servers.all.flatMap(({ server }) => server.forwardHeaders))],
  };
  // Pins keep their contents private, so to a deep comparison all are equal.
  if (!previous || previous.settings.pins !== settings.pins || !isDeepStrictEqual(previous.settings, settings)) {
    return { settings, withheld: new WithheldTools(servers), modes: new Map(), views: new WeakMap() };
  }
  for (const slug of previous.modes.keys()) {
    if (!policy.modes.has(slug) && slug !== policy.implicitMode?.slug) previous.modes.delete(slug);
  }
  return previous;
}
