import { once } from "node:events";
import { Cluster, Redis } from "ioredis";
import { onTestFinished } from "vitest";
import { MemoryBuckets } from "../../../policies/rate-limit/memory-store.ts";
import { RedisBuckets } from "../../../policies/rate-limit/redis-store.ts";

/** Nothing refills within a test. */
export const slow = (burstSize) => ({ requestsPerSecond: 0.001, burstSize });

/** A store with a connection of its own, as one replica has, to a Redis or a Cluster. It lasts for one test. */
export async function aRedisStore(server, options = {}) {
  const redisOptions = { maxRetriesPerRequest: 0, autoResendUnfulfilledCommands: false, commandTimeout: 400 };
  const client = server.nodes
    ? new Cluster(server.urls, { enableOfflineQueue: false, redisOptions })
    : new Redis(server.url, { ...redisOptions, enableOfflineQueue: false, retryStrategy: () => 100 });
  onTestFinished(() => client.disconnect());
  await once(client, "ready");
  client.on("error", () => {});
  return new RedisBuckets(client, {
    keyPrefix: "modegate:",
    onFailure: () => "deny",
    fallback: new MemoryBuckets(),
    ...options,
  });
}
