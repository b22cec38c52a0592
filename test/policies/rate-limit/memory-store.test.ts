import { expect, test } from "vitest";
import { MemoryBuckets } from "../../../policies/rate-limit/memory-store.ts";

const bucket = (key, burstSize = 1) => ({ key, rate: { requestsPerSecond: 0.0001, burstSize } });

test("a flood of refused requests pushes no spent bucket out", () => {
  const store = new MemoryBuckets();
  expect(store.take([bucket("spent"), bucket("global")], 1)).toBeUndefined();
  for (let stranger = 0; stranger < 20_000; stranger++) store.take([bucket(`${stranger}`), bucket("global")], 1);
  expect(store.take([bucket("spent")], 1)).toMatchObject({ bucket: 0 });
});

test("a bucket that has only seen a refusal is full at a larger size too", () => {
  const store = new MemoryBuckets();
  store.take([bucket("global")], 1);
  expect(store.take([bucket("new"), bucket("global")], 1)).toMatchObject({ bucket: 1 });
  const takes = [1, 2, 3].map(() => store.take([bucket("new", 3)], 1));
  expect(takes).toEqual([undefined, undefined, undefined]);
});
