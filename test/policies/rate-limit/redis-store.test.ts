import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { RateLimiter } from "../../../policies/rate-limit/limiter.ts";
import { hasRedis, startRedis, startRedisCluster } from "../../support/redis.ts";
import { aRedisStore, slow } from "./clients.ts";

describe.skipIf(!hasRedis)("buckets in Redis", () => {
  let server;
  let onFailure;
  let outages;
  let charge;

  beforeEach(async () => {
    server = await startRedis();
    onFailure = "deny";
    outages = [];
    const store = await aRedisStore(server, { onFailure: () => onFailure, onOutage: (error) => outages.push(error) });
    const limits = new RateLimiter({ ...slow(2), global: slow(1000), perOperation: [] }, store);
    charge = (caller = "ada") => limits.charge(caller, "files", "read", {});
  });
  afterEach(() => {
    vi.useRealTimers();
    return server.close();
  });

  test("keys are versioned, and expire once their bucket is full again", async () => {
    await charge();
    const keys = (await server.call("KEYS", "*")).sort();
    expect(keys).toEqual(["modegate:v1:{rate}:caller:ada", "modegate:v1:{rate}:global"]);
    for (const key of keys) expect((await server.call("PTTL", key)) / 1e6).toBeCloseTo(1, 1);
  });

  test("the charges of one turn share one script call", async () => {
    await Promise.all(Array.from({ length: 100 }, (_, caller) => charge(`${caller}`)));
    expect((await server.call("INFO", "commandstats")).match(/cmdstat_eval\w*:calls=\d+/g)).toEqual([
      "cmdstat_eval:calls=1",
    ]);
  });

  test("neither a replica's own clock nor a flushed script cache refills a bucket", async () => {
    await Promise.all([charge(), charge()]);
    vi.useFakeTimers({ toFake: ["Date", "performance"] }).advanceTimersByTime(1e9);
    await server.call("SCRIPT", "FLUSH");
    expect(await charge()).toMatchObject({ allowed: false, rule: ["rateLimit"] });
  });

  test.each([
    ["stopped", () => server.stop(), () => server.start()],
    ["killed", () => server.kill(), () => server.start()],
    ["stalled", () => server.pause(), () => server.resume()],
    [
      "out of memory",
      () => server.call("CONFIG", "SET", "maxmemory", 1),
      () => server.call("CONFIG", "SET", "maxmemory", 0),
    ],
  ])("while Redis is %s onFailure decides without waiting, and then Redis does again", async (_state, harm, mend) => {
    await harm();
    expect(await charge("first")).toMatchObject({ allowed: false, unavailable: true, retryAfterMs: 1000 });
    expect(charge().unavailable).toBe(true);
    onFailure = "local";
    expect([charge(), charge(), charge()].map(({ allowed }) => allowed)).toEqual([true, true, false]);

    await mend();
    await expect.poll(() => outages).toEqual([expect.any(Error), undefined]);
    expect(await charge()).toEqual({ allowed: true });
    expect(await server.call("EXISTS", "modegate:v1:{rate}:caller:ada")).toBe(1);
  });
});

test.skipIf(!hasRedis)("a Cluster that stalls holds no call, and is used again when it wakes", async () => {
  const cluster = await startRedisCluster();
  onTestFinished(cluster.close);
  const limits = new RateLimiter({ ...slow(20), perOperation: [] }, await aRedisStore(cluster));
  const charge = () => limits.charge("ada", "files", "read", {});

  for (const node of cluster.nodes) node.pause();
  expect((await charge()).unavailable).toBe(true);
  expect(charge().unavailable).toBe(true);
  for (const node of cluster.nodes) node.resume();
  await expect.poll(charge).toEqual({ allowed: true });
});
