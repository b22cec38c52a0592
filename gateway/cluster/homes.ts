import { LRUCache } from "lru-cache";
import { digestOf } from "../../upstreams/listing.ts";
import type { Availability } from "./availability.ts";
import { replicaId } from "./replica-id.ts";
import type { Sealer } from "./sealer.ts";

const HOME_MS = 86_400_000;
// Nobody takes a living replica's callers, so its claim is checked only now and then, and not in a request's way.
const RECHECK_MS = 5000;
const TRUST_MS = 60_000;

const CLAIM = `
local home = redis.call("GET", KEYS[1])
if home and home ~= ARGV[1] and home ~= ARGV[2] then return home end
redis.call("SET", KEYS[1], ARGV[1], "PX", ARGV[3])
return ARGV[1]`;

/**
 * A caller's home is the replica that first served it. Its connections, sessions, parked calls and open questions are
 * all there, so one rule takes every request to the state that it needs.
 */
export class Homes {
  /** The callers whose home this is, with when Redis last said so. */
  readonly #own = new LRUCache<string, number>({ max: 100_000 });

  /** @param onElsewhere The caller's home is another replica. */
  constructor(
    private readonly redis: Availability,
    private readonly keyPrefix: string,
    private readonly sealer: Sealer,
    private readonly onElsewhere: (callerId: string) => void,
  ) {}

  /** Without a round trip. False also where Redis has to be asked. */
  isKnownToBeHere(callerId: string): boolean {
    const age = Date.now() - (this.#own.get(callerId) ?? 0);
    if (age > RECHECK_MS && age < TRUST_MS) {
      this.#own.set(callerId, Date.now());
      void this.locate(callerId);
    }
    return age < TRUST_MS;
  }

  /** Makes this replica the home if there is none, or if that is `gone`. While Redis is down, every replica serves. */
  async locate(callerId: string, gone = ""): Promise<string> {
    // Replicas with different secrets cannot read each other, so they keep apart.
    const key = `${this.keyPrefix}home:${this.sealer.fingerprint}:${digestOf(callerId)}`;
    try {
      const home = String(await this.redis.run((redis) => redis.eval(CLAIM, 1, key, replicaId, gone, HOME_MS)));
      if (home === replicaId) this.#own.set(callerId, Date.now());
      else {
        this.#own.delete(callerId);
        this.onElsewhere(callerId);
      }
      return home;
    } catch {
      return replicaId;
    }
  }

  renew(matters: (callerId: string) => boolean): void {
    for (const callerId of [...this.#own.keys()]) if (matters(callerId)) void this.locate(callerId);
  }
}
