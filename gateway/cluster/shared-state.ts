import type { BucketStore } from "../../policies/rate-limit/bucket-store.ts";
import type { MemoryBuckets } from "../../policies/rate-limit/memory-store.ts";
import { RedisBuckets } from "../../policies/rate-limit/redis-store.ts";
import type { RedisSettings } from "../config/policy.ts";
import type { Gateway } from "../gateway.ts";
import { Availability, COMMAND_MS } from "./availability.ts";
import { Cluster } from "./cluster.ts";
import { connectRedis } from "./redis-client.ts";

/** All that the gateway keeps in Redis. */
export interface SharedState {
  readonly buckets: BucketStore;
  /** Undefined on stdio, whose one client has no other replica to go to. */
  readonly cluster: Cluster | undefined;
  isUp(): boolean;
  close(): Promise<void>;
}

export async function connectSharedState(
  gateway: Gateway,
  settings: RedisSettings,
  fallback: MemoryBuckets,
): Promise<SharedState> {
  const { log } = gateway;
  const redis = await connectRedis(settings, COMMAND_MS, log);
  let cluster: Cluster | undefined;
  let chargesFail = false;
  const availability = new Availability(redis, log, () => void cluster?.renew());
  if (gateway.rules.reach !== "stdio") cluster = await Cluster.join(gateway, settings, availability);
  return {
    cluster,
    buckets: new RedisBuckets(redis, {
      keyPrefix: settings.keyPrefix,
      fallback,
      onFailure: () => gateway.rules.policy.redis?.onFailure ?? settings.onFailure,
      onOutage(error) {
        chargesFail = error !== undefined;
        if (error)
          log.error({ cause: error.message }, "rate limits cannot be charged in Redis, so redis.onFailure decides");
      },
    }),
    isUp: () => availability.isUp && !chargesFail,
    async close() {
      availability.close();
      await cluster?.close();
      redis.disconnect();
    },
  };
}
