import { stat } from "node:fs/promises";
import { after } from "../upstreams/waiting.ts";
import { loadPolicy, type PolicySource } from "./config/load.ts";
import type { Policy } from "./config/policy.ts";
import { watchFiles } from "./config/watch.ts";
import type { Gateway } from "./gateway.ts";
import { safeReach } from "./http/reach.ts";
import { warmUp } from "./relay/warm-up.ts";

const RETRY_MS = 1000;

/** Reloads the policy when one of its files changes, and when asked. A policy that is refused changes nothing. */
export class Reloader {
  #queue = Promise.resolve();
  /** When the files were last read. */
  #readAt = performance.timeOrigin;
  #retry: NodeJS.Timeout | undefined;
  #watching: { readonly key: string; close(): Promise<void> } | undefined;

  constructor(
    private readonly gateway: Gateway,
    private readonly source: PolicySource,
  ) {}

  /**
   * Never rejects. One reload runs at a time, so that an older policy cannot overtake a newer.
   * @param knownCause Of a failure that has been reported already.
   */
  reload(knownCause?: string): Promise<void> {
    this.#queue = this.#queue.then(() => this.#reload(knownCause));
    return this.#queue;
  }

  /** Follows the files of the policy in force. */
  async watch(): Promise<void> {
    const { server, files } = this.gateway.rules.policy;
    const watched = server.watch && !this.gateway.isDraining ? files : [];
    const key = JSON.stringify(watched);
    const before = this.#watching;
    if (key === (before?.key ?? "[]")) return;
    const watcher = watched.length > 0 ? await watchFiles(watched, () => void this.reload()) : undefined;
    this.#watching = watcher && { key, close: () => watcher.close() };
    await before?.close();
    // The watcher takes the files as it finds them, and so misses an edit made since they were read.
    const edits = await Promise.all(watched.map((file) => stat(file).catch(() => undefined)));
    if (edits.some((edit) => edit && edit.ctimeMs > this.#readAt)) void this.reload();
  }

  async #reload(knownCause: string | undefined): Promise<void> {
    const { gateway } = this;
    const { log, rules } = gateway;
    clearTimeout(this.#retry);
    if (gateway.isDraining) return;
    this.#readAt = Date.now();
    try {
      const loaded = await loadPolicy(this.source);
      const policy = keepingFixedSettings(loaded, rules.policy);
      refuseWidening(rules.policy, policy);
      const reach = rules.reach === "stdio" ? rules.reach : await safeReach(policy, log);
      gateway.audit.open(policy.audit);
      gateway.apply(policy, reach);
      if (reach !== "stdio") void warmUp(gateway);
      await this.watch().catch((error: unknown) => log.error({ err: error }, "the policy's files cannot be watched"));
      for (const warning of policy.warnings) log.warn(warning);
      if (fixedSettings(loaded) !== fixedSettings(policy))
        log.warn("a change of server.host, server.port or redis takes a restart");
      log.info("reloaded the policy");
      gateway.metrics?.reloaded("applied");
    } catch (error) {
      const cause = error instanceof Error ? error.message : String(error);
      // The fault may be in a file that only the refused policy names, and that is not watched.
      if (rules.policy.server.watch) this.#retry = after(RETRY_MS, () => void this.reload(cause));
      if (cause === knownCause) return;
      log.error({ cause }, "the reload failed, so the old policy stays in force");
      gateway.metrics?.reloaded("rejected");
    }
  }
}

/** A file that is half written is often still a valid policy, and one that lets everyone in. */
function refuseWidening(before: Policy, after: Policy): void {
  if (before.auth && !after.auth) throw new Error("a reload cannot turn auth off: restart the gateway to do that");
  if (before.modes.size > 0 && after.modes.size === 0) {
    throw new Error("a reload cannot go from some modes to none: restart the gateway to do that");
  }
}

/** The socket and the Redis connection are made once. The safety checks must see the host that is really in use. */
function keepingFixedSettings(policy: Policy, { server, redis }: Policy): Policy {
  return {
    ...policy,
    server: { ...policy.server, host: server.host, port: server.port },
    redis: redis && { ...redis, onFailure: policy.redis?.onFailure ?? redis.onFailure },
  };
}

function fixedSettings({ server, redis }: Policy): string {
  const urls = [redis?.url, ...(redis?.cluster ?? [])].map((url) => url?.reveal());
  return JSON.stringify([server.host, server.port, urls, redis?.keyPrefix, redis?.options()]);
}
