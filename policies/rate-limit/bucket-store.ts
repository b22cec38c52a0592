import type { Rate } from "./limits.ts";

export interface Bucket {
  readonly key: string;
  readonly rate: Rate;
}

export interface Refusal {
  readonly waitMs: number;
  /** The place in the list of the bucket with the longest wait. Undefined when the store could not be asked. */
  readonly bucket?: number;
}

export interface BucketStore {
  /**
   * Takes the cost from all the buckets and gives undefined, or takes nothing. It never rejects.
   * A cost above a bucket's burst needs that bucket full, and leaves it in debt.
   */
  take(buckets: readonly Bucket[], cost: number): Refusal | undefined | Promise<Refusal | undefined>;
}
