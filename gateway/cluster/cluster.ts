import { LRUCache } from "lru-cache";
import { Secret } from "../../policies/secret.ts";
import type { RequestId } from "../../upstreams/protocol/messages.ts";
import type { RedisSettings } from "../config/policy.ts";
import type { Admitted, Responder } from "../downstream/http-exchange.ts";
import type { Gateway } from "../gateway.ts";
import { Interruption } from "../relay/client-request.ts";
import type { Availability } from "./availability.ts";
import { Bus } from "./bus.ts";
import type { Frame } from "./frames.ts";
import { Homes } from "./homes.ts";
import { PassedOn } from "./passed-on.ts";
import { connectRedis, type RedisClient } from "./redis-client.ts";
import { replicaId } from "./replica-id.ts";
import { SessionStore } from "./session-store.ts";
import { TakenOver } from "./taken-over.ts";

// The bus carries whole results, which may take longer than a command is given.
const BUS_COMMAND_MS = 5000;
const RENEW_MS = 30_000;
const KEY_MS = 86_400_000;
const MAX_MOVES = 3;

const AGREE = `
local agreed = redis.call("GET", KEYS[1]) or ARGV[1]
redis.call("SET", KEYS[1], agreed, "PX", ARGV[2])
return agreed`;

/** This replica's part in a gateway of several. */
export class Cluster {
  readonly sessions: SessionStore;
  readonly passedOn: PassedOn;
  readonly #keyPrefix: string;
  readonly #bus: Bus;
  readonly #homes: Homes;
  readonly #takenOver: TakenOver;
  readonly #silent = new LRUCache<string, true>({ max: 1000, ttl: 60_000 });
  readonly #renewal = setInterval(() => void this.renew(), RENEW_MS).unref();

  static async join(gateway: Gateway, settings: RedisSettings, redis: Availability): Promise<Cluster> {
    const connect = () => connectRedis(settings, BUS_COMMAND_MS, gateway.log);
    const cluster = new Cluster(gateway, settings, redis, await Promise.all([connect(), connect()]));
    await Promise.all([cluster.#bus.subscribe(), cluster.renew()]);
    return cluster;
  }

  private constructor(
    private readonly gateway: Gateway,
    settings: RedisSettings,
    private readonly redis: Availability,
    [publisher, subscriber]: [RedisClient, RedisClient],
  ) {
    const { sealer, log } = gateway;
    const keyPrefix = `${settings.keyPrefix}v1:`;
    this.#keyPrefix = keyPrefix;
    this.#bus = new Bus(publisher, subscriber, {
      keyPrefix,
      sealer,
      log,
      onFrame: (from, frame) => this.#receive(from, frame),
    });
    this.#homes = new Homes(redis, keyPrefix, sealer, (callerId) => gateway.sessions.handOver(callerId));
    this.#takenOver = new TakenOver(gateway, this.#bus);
    this.sessions = new SessionStore(redis, keyPrefix);
    this.passedOn = new PassedOn(this.#bus, this.sessions, (replica) => redis.isUp && this.#silent.set(replica, true));
  }

  /**
   * Has the request served by the replica that holds its question, or else by its caller's home.
   * Undefined or false where it is for this replica to serve.
   */
  passOn(
    admitted: Admitted,
    responder: Responder,
    id: RequestId | undefined,
    holder: string | undefined,
  ): Promise<boolean> | undefined {
    if (holder === replicaId || !this.redis.isUp) return undefined;
    if (holder === undefined && this.#homes.isKnownToBeHere(admitted.caller.id)) return undefined;
    return this.#passOn(admitted, responder, id, holder);
  }

  /** Keeps alive, or puts back after Redis has lost them, the key and the homes. */
  async renew(): Promise<void> {
    const { sealer, sessions, rules, log } = this.gateway;
    if (!rules.policy.secret) {
      const offered = sealer.secret.reveal();
      const agreed = await this.redis
        .run((redis) => redis.eval(AGREE, 1, `${this.#keyPrefix}sealing-key`, offered, KEY_MS))
        .catch(() => log.debug("the sealing key could not be agreed on"));
      if (typeof agreed === "string" && agreed !== offered) sealer.adopt(new Secret(agreed));
    }
    this.#homes.renew((callerId) => sessions.has(callerId));
  }

  async close(): Promise<void> {
    clearInterval(this.#renewal);
    this.passedOn.close(`${Interruption.shutdown}. The outcome of the request is unknown.`);
    this.#takenOver.close();
    await this.#bus.close();
  }

  async #passOn(
    admitted: Admitted,
    responder: Responder,
    id: RequestId | undefined,
    holder: string | undefined,
  ): Promise<boolean> {
    const pass = async (replica: string) =>
      !this.#silent.has(replica) && (await this.passedOn.pass(replica, admitted, responder, id));
    if (holder !== undefined && (await pass(holder))) return true;
    let gone: string | undefined;
    for (let moves = 0; moves < MAX_MOVES; moves++) {
      const home = await this.#homes.locate(admitted.caller.id, gone);
      if (home === replicaId) return false;
      if (await pass(home)) return true;
      gone = home;
    }
    return false;
  }

  #receive(from: string, frame: Frame): void {
    if (frame.type === "request" || frame.type === "hang-up" || frame.type === "ping")
      this.#takenOver.receive(from, frame);
    else this.passedOn.receive(from, frame);
  }
}
