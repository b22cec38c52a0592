import { LRUCache } from "lru-cache";
import type { Bucket, BucketStore, Refusal } from "./bucket-store.ts";

const MAX_BUCKETS = 10_000;

interface Level {
  tokens: number;
  at: number;
}

/** The buckets of one process. A bucket that is not here is full. */
export class MemoryBuckets implements BucketStore {
  readonly #levels = new LRUCache<string, Level>({ max: MAX_BUCKETS });

  take(buckets: readonly Bucket[], cost: number): Refusal | undefined {
    const now = performance.now();
    const levels: Level[] = [];
    let refusal: Refusal | undefined;
    for (const bucket of buckets) {
      const { burstSize, requestsPerSecond } = bucket.rate;
      const level = this.#refilled(bucket, now);
      const waitMs = Math.ceil(((Math.min(cost, burstSize) - level.tokens) * 1000) / requestsPerSecond);
      if (waitMs > (refusal?.waitMs ?? 0)) refusal = { waitMs, bucket: levels.length };
      levels.push(level);
    }
    if (!refusal) for (const level of levels) level.tokens -= cost;
    return refusal;
  }

  #refilled({ key, rate }: Bucket, now: number): Level {
    let level = this.#levels.get(key);
    if (!level) {
      level = { tokens: rate.burstSize, at: now };
      this.#levels.set(key, level);
    }
    level.tokens = Math.min(rate.burstSize, level.tokens + ((now - level.at) * rate.requestsPerSecond) / 1000);
    level.at = now;
    return level;
  }
}
