import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { RateLimiter } from "../../../policies/rate-limit/limiter.ts";
import { MemoryBuckets } from "../../../policies/rate-limit/memory-store.ts";
import { hasRedis, startRedis, startRedisCluster } from "../../support/redis.ts";
import { aRedisStore, slow } from "./clients.ts";

const backends = { memory: undefined, ...(hasRedis && { Redis: startRedis, "Redis Cluster": startRedisCluster }) };

describe.each(Object.entries(backends))("in %s", (_name, start) => {
  let server;
  let store;
  let otherReplica;

  beforeAll(async () => {
    server = await start?.();
  });
  afterAll(() => server?.close());
  beforeEach(async ({ task }) => {
    const options = { keyPrefix: `${task.id}:` };
    store = server ? await aRedisStore(server, options) : new MemoryBuckets();
    otherReplica = server ? await aRedisStore(server, options) : store;
  });

  const limiter = (limits, on = store) => new RateLimiter({ perOperation: [], ...limits }, on);
  const call = (limits, { caller = "ada", tool = "read", args = {} } = {}) =>
    limits.charge(caller, "files", tool, args);
  const passes = async (limits, count, request) =>
    (await Promise.all(Array.from({ length: count }, () => call(limits, request)))).filter(({ allowed }) => allowed)
      .length;

  test("each caller gets its burst, and is then told how long to wait", async () => {
    const limits = limiter(slow(3));
    expect(await passes(limits, 5)).toBe(3);
    const refusal = await call(limits);
    expect(refusal).toEqual({
      allowed: false,
      retryAfterMs: expect.any(Number),
      reason: expect.any(String),
      rule: ["rateLimit"],
    });
    expect(refusal.retryAfterMs / 1e6).toBeCloseTo(1, 1);
    expect(await passes(limits, 5, { caller: "bo" })).toBe(3);
  });

  test("two replicas racing 1,000 calls at a burst of 20 let exactly 20 through", async () => {
    const [one, other] = await Promise.all([store, otherReplica].map((on) => passes(limiter(slow(20), on), 500)));
    expect(one + other).toBe(20);
  });

  test("the stated wait is enough, and a bucket refills no further than its burst", async () => {
    const limits = limiter({ requestsPerSecond: 5, burstSize: 1 });
    const [, { retryAfterMs }] = await Promise.all([call(limits), call(limits)]);
    expect(retryAfterMs).toBeLessThanOrEqual(200);
    await sleep(retryAfterMs + 5);
    expect(await passes(limits, 3)).toBe(1);
    await sleep(500);
    expect(await passes(limits, 3)).toBe(1);
  });

  test("every matching operation has its own bucket, and a refusal charges none", async () => {
    const perOperation = [
      { pattern: "files/*", rate: slow(4) },
      { pattern: "*/search_*", rate: slow(1) },
    ];
    const limits = limiter({ ...slow(10), perOperation });
    expect(await passes(limits, 9, { tool: "search_a" })).toBe(1);
    expect((await call(limits, { tool: "search_b" })).rule).toEqual(["rateLimit", "perOperation", "*/search_*"]);
    expect(await passes(limits, 9)).toBe(3);
    expect(await passes(limiter(slow(10)), 9)).toBe(6);
  });

  test("the global bucket holds all callers together", async () => {
    const limits = limiter({ ...slow(3), global: slow(4) });
    expect([await passes(limits, 9), await passes(limits, 9, { caller: "bo" })]).toEqual([3, 1]);
    expect((await call(limits, { caller: "cy" })).rule).toEqual(["rateLimit", "global"]);
  });

  test.each([
    [{ paths: ["a", "b", "c"] }, 2],
    [{ paths: ["a"], Paths: ["b", "c"] }, 2],
    [{ paths: { a: 1, b: 2 } }, 3],
    [{ paths: [] }, 6],
    [{ paths: "a" }, 6],
    [null, 6],
  ])("the last cost is charged for each item, so %j passes %i times", async (args, times) => {
    const perOperation = [
      { pattern: "files/read", cost: 5, perItem: "paths" },
      { pattern: "files/*", cost: 2 },
      { pattern: "*/*" },
    ];
    expect(await passes(limiter({ ...slow(12), perOperation }), 9, { args })).toBe(times);
  });

  test("a cost above the burst needs a full bucket, and leaves it in debt", async () => {
    const limits = limiter({ ...slow(5), perOperation: [{ pattern: "files/big", cost: 50 }] });
    expect(await passes(limits, 2, { tool: "big" })).toBe(1);
    expect((await call(limits)).retryAfterMs / 1e6).toBeCloseTo(46, 1);
    await call(limits, { caller: "bo" });
    expect(await passes(limits, 1, { caller: "bo", tool: "big" })).toBe(0);
  });

  test("a request that names no tool falls under the patterns for its whole server", async () => {
    const limits = limiter({
      ...slow(3),
      perOperation: [
        { pattern: "files/*", cost: 2 },
        { pattern: "files/read*", cost: 0 },
      ],
    });
    const read = async () => (await limits.charge("ada", "files", undefined, undefined)).allowed;
    expect([await read(), await read()]).toEqual([true, false]);
  });

  test("a reload refills nothing, and a lower burst holds at once", async () => {
    expect(await passes(limiter(slow(10)), 2)).toBe(2);
    expect(await passes(limiter(slow(3)), 9)).toBe(3);
    expect(await passes(limiter(slow(100)), 9)).toBe(0);
  });

  test("no caller's id reaches another's bucket", async () => {
    const limits = limiter({ ...slow(1), global: slow(100), perOperation: [{ pattern: "files/*", rate: slow(1) }] });
    const callers = ["", "global", "{a}", "{b}", "a\r\nFLUSHALL\r\n", '"]]', "é", "e\u0301", "__proto__"];
    expect(await Promise.all(callers.map((caller) => passes(limits, 2, { caller })))).toEqual(callers.map(() => 1));
  });
});

test("in memory the answer comes at once, and past 10,000 buckets the least recently used goes", () => {
  const limits = new RateLimiter({ ...slow(1), perOperation: [] }, new MemoryBuckets());
  const allowed = (caller) => limits.charge(caller, "files", "read", {}).allowed;
  for (let caller = 0; caller < 10_000; caller++) allowed(`${caller}`);
  expect(["0", "new", "0", "2", "1"].map(allowed)).toEqual([false, true, false, false, true]);
});
