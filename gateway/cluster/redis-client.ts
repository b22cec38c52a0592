import { once } from "node:events";
import { Cluster, Redis, type RedisOptions } from "ioredis";
import type { Logger } from "pino";
import { within } from "../../upstreams/waiting.ts";
import type { RedisSettings } from "../config/policy.ts";

export type RedisClient = Redis | Cluster;

const RECONNECT_MS = 200;
const SLOTS_MS = 1000;
const FIRST_CONNECTION_MS = 2000;
// Long enough for a whole result. What a call waits for has a shorter deadline of its own.
const COMMAND_MS = 5000;

/**
 * A client that never queues or repeats a command: a call must not wait for Redis, nor be charged twice.
 * It goes on trying if the first connection fails.
 * @param log Is told why the first connection failed.
 */
export async function connectRedis(settings: RedisSettings, log?: Logger): Promise<RedisClient> {
  const client = create(settings, {
    socketTimeout: COMMAND_MS,
    ...(settings.options() as RedisOptions),
    commandTimeout: COMMAND_MS,
    maxRetriesPerRequest: 0,
    autoResendUnfulfilledCommands: false,
    autoResubscribe: false,
  });
  client.on("error", (error: Error) => log?.debug({ cause: error.message }, "Redis cannot be reached"));
  const connecting = firstConnection(client).then(
    () => "",
    (error: Error) => error.message,
  );
  const cause = (await within(FIRST_CONNECTION_MS, connecting)) ?? "it did not answer in time";
  if (client.status !== "ready") log?.error({ cause }, "Redis cannot be reached");
  return client;
}

/** A managed Redis fails over by moving its address, and leaves the open connections on the old primary. */
export function reconnect(client: RedisClient | undefined): void {
  if (client instanceof Redis && client.status === "ready") client.disconnect(true);
}

function create({ url, cluster }: RedisSettings, options: RedisOptions): RedisClient {
  const retry = () => RECONNECT_MS;
  if (!cluster) {
    const single = { ...options, enableOfflineQueue: false, retryStrategy: retry, sentinelRetryStrategy: retry };
    return url ? new Redis(url.reveal(), single) : new Redis(single);
  }
  const seeds = cluster.map((seed) => new URL(seed.reveal()));
  // ioredis applies a seed's credentials to that seed alone, and the nodes that it discovers need them too.
  const { username, password, protocol } = seeds[0] ?? {};
  const redisOptions = {
    username: username ? decodeURIComponent(username) : undefined,
    password: password ? decodeURIComponent(password) : undefined,
    tls: protocol === "rediss:" ? {} : undefined,
    ...options,
  };
  const nodes = seeds.map(({ hostname, port }) => ({
    host: hostname.replace(/^\[|\]$/g, ""),
    port: Number(port || 6379),
  }));
  const client = new Cluster(nodes, {
    redisOptions,
    // A Cluster that resends a command after losing a node could run it twice.
    enableOfflineQueue: false,
    retryDelayOnFailover: 0,
    // Without resending, nothing else looks for the node that has taken over.
    slotsRefreshInterval: SLOTS_MS,
    clusterRetryStrategy: retry,
    shardedSubscribers: true,
  });
  // Left to itself, it connects to a node on first use, and refuses the commands that come meanwhile.
  return client.on("+node", (node: Redis) => void node.connect().catch(() => {}));
}

async function firstConnection(client: RedisClient): Promise<void> {
  await once(client, "ready");
  if (client instanceof Cluster) await Promise.all(client.nodes("master").map((node) => node.ping()));
}
