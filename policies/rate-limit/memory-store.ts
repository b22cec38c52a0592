import { LRUCache } from "lru-cache";
import type { Bucket, BucketStore, Refusal } from "./bucket-store.ts";

const MAX_BUCKETS = 10_000;

/** The buckets of one process. A bucket that is not here is full. */
export class MemoryBuckets implements BucketStore {
  readonly #levels = new LRUCache<string, { readonly tokens: number; readonly at: number }>({ max: MAX_BUCKETS });

  take(buckets: readonly Bucket[], cost: number): Refusal | undefined {
    const now = performance.now();
    const refilled = buckets.map((bucket) => ({ bucket, tokens: this.#tokensIn(bucket, now) }));
    const waits = refilled.map(({ bucket: { rate }, tokens }) =>
      Math.ceil(((Math.min(cost, rate.burstSize) - tokens) * 1000) / rate.requestsPerSecond),
    );
    const waitMs = Math.max(...waits);
    if (waitMs > 0) return { waitMs, bucket: waits.indexOf(waitMs) };
    for (const { bucket, tokens } of refilled) this.#levels.set(bucket.key, { tokens: tokens - cost, at: now });
    return undefined;
  }

  #tokensIn({ key, rate }: Bucket, now: number): number {
    const level = this.#levels.get(key);
    if (!level) return rate.burstSize;
    return Math.min(rate.burstSize, level.tokens + ((now - level.at) * rate.requestsPerSecond) / 1000);
  }
}
