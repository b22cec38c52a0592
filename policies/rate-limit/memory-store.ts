import { LRUCache } from "lru-cache";
import type { Bucket, BucketStore, Refusal } from "./bucket-store.ts";

const MAX_BUCKETS = 10_000;

interface Level {
  readonly key: string;
  readonly tokens: number;
  readonly at: number;
}

/** The buckets of one process. A bucket that is not here is full. */
export class MemoryBuckets implements BucketStore {
  readonly #levels = new LRUCache<string, Level>({ max: MAX_BUCKETS });

  take(buckets: readonly Bucket[], cost: number): Refusal | undefined {
    const now = performance.now();
    const charged: Level[] = [];
    let refusal: Refusal | undefined;
    for (const bucket of buckets) {
      const { key, rate } = bucket;
      const tokens = this.#tokensIn(bucket, now);
      const waitMs = Math.ceil(((Math.min(cost, rate.burstSize) - tokens) * 1000) / rate.requestsPerSecond);
      if (waitMs > (refusal?.waitMs ?? 0)) refusal = { waitMs, bucket: charged.length };
      charged.push({ key, tokens: tokens - cost, at: now });
    }
    // A refusal stores nothing, or a flood of them could push a spent bucket out.
    if (!refusal) for (const level of charged) this.#levels.set(level.key, level);
    return refusal;
  }

  #tokensIn({ key, rate }: Bucket, now: number): number {
    const level = this.#levels.get(key);
    if (!level) return rate.burstSize;
    return Math.min(rate.burstSize, level.tokens + ((now - level.at) * rate.requestsPerSecond) / 1000);
  }
}
