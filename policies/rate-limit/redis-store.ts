import type { Cluster, Redis } from "ioredis";
import type { Bucket, BucketStore, Refusal } from "./bucket-store.ts";
import type { MemoryBuckets } from "./memory-store.ts";
import { inTime } from "./redis-deadline.ts";
import { TAKE_SCRIPT } from "./redis-script.ts";

interface Options {
  readonly keyPrefix: string;
  /** Asked at each failure, since a reload may change it. */
  readonly onFailure: () => "local" | "deny";
  readonly fallback: MemoryBuckets;
  /** Told the error when an outage begins, and undefined when it ends. */
  readonly onOutage?: (error: Error | undefined) => void;
}

interface Order {
  readonly buckets: readonly Bucket[];
  readonly cost: number;
}

interface WaitingOrder extends Order {
  readonly settle: (refusal: Refusal | undefined) => void;
}

type Client = (Redis | Cluster) & { modegateTake(keyCount: number, ...keysAndOrders: string[]): Promise<number[]> };

/** Redis does nothing else while a script runs, so one run is kept short. */
const MAX_BATCH = 128;
/** A Cluster client retries beyond its command timeout, and no call may wait for that. */
const DEADLINE_MS = 500;
const PROBE_INTERVAL_MS = 100;
const UNAVAILABLE: Refusal = { waitMs: 1000 };
/** It writes, so that a Redis that is read-only or out of memory does not pass for healthy. */
const PROBE: Order = { buckets: [{ key: "probe", rate: { requestsPerSecond: 1, burstSize: 1 } }], cost: 0 };

/** Buckets that replicas share. Charges that are made back to back travel in one script call. */
export class RedisBuckets implements BucketStore {
  readonly #redis: Client;
  readonly #options: Options;
  readonly #keyPrefix: string;
  #waiting: WaitingOrder[] = [];
  #down = false;

  constructor(redis: Redis | Cluster, options: Options) {
    redis.defineCommand("modegateTake", { lua: TAKE_SCRIPT });
    this.#redis = redis as Client;
    this.#options = options;
    // On a Cluster a script's keys must share a slot, and the global bucket may join any other: hence one hash tag.
    this.#keyPrefix = `${options.keyPrefix}v1:{rate}:`;
  }

  take(buckets: readonly Bucket[], cost: number): Refusal | undefined | Promise<Refusal | undefined> {
    if (this.#down) return this.#withoutRedis({ buckets, cost });
    return new Promise((settle) => {
      if (this.#waiting.push({ buckets, cost, settle }) === 1) process.nextTick(() => this.#flush());
    });
  }

  #flush(): void {
    const orders = this.#waiting;
    this.#waiting = [];
    for (let start = 0; start < orders.length; start += MAX_BATCH) {
      void this.#settle(orders.slice(start, start + MAX_BATCH));
    }
  }

  async #settle(orders: readonly WaitingOrder[]): Promise<void> {
    try {
      const reply = await this.#run(orders);
      for (const [index, { settle }] of orders.entries()) {
        const waitMs = reply[2 * index] ?? UNAVAILABLE.waitMs;
        settle(waitMs === 0 ? undefined : { waitMs, bucket: reply[2 * index + 1] });
      }
    } catch (error) {
      for (const order of orders) order.settle(this.#withoutRedis(order));
      if (this.#down) return;
      this.#down = true;
      this.#probeSoon();
      this.#options.onOutage?.(error as Error);
    }
  }

  #run(orders: readonly Order[]): Promise<number[]> {
    const places = new Map<string, number>();
    const charges = orders.map(({ buckets, cost }) => {
      const charge = [cost];
      for (const { key, rate } of buckets) {
        const place = places.get(key) ?? places.size + 1;
        places.set(key, place);
        charge.push(place, rate.requestsPerSecond, rate.burstSize);
      }
      return charge;
    });
    const keys = [...places.keys()].map((key) => this.#keyPrefix + key);
    return inTime(DEADLINE_MS, this.#redis.modegateTake(keys.length, ...keys, JSON.stringify(charges)));
  }

  #withoutRedis({ buckets, cost }: Order): Refusal | undefined {
    return this.#options.onFailure() === "local" ? this.#options.fallback.take(buckets, cost) : UNAVAILABLE;
  }

  /** No call waits to find out whether Redis is back. */
  #probeSoon(): void {
    const recover = () => {
      this.#down = false;
      this.#options.onOutage?.(undefined);
    };
    const retry = () => {
      // A closed client fails at once by itself, and a timer would keep it from being collected.
      if (this.#redis.status === "end") this.#down = false;
      else this.#probeSoon();
    };
    setTimeout(() => this.#run([PROBE]).then(recover, retry), PROBE_INTERVAL_MS).unref();
  }
}
