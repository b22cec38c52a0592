import { Redis } from "ioredis";
import { expect, test } from "vitest";
import { SessionStore } from "../../../gateway/cluster/session-store.ts";
import { cleanUp } from "../../support/cleanup.ts";
import { hasRedis, startRedis } from "../../support/redis.ts";

test.skipIf(!hasRedis)("a session's end reaches a replica that came back to Redis too late to hear of it", async () => {
  const server = await startRedis();
  const client = new Redis(server.url);
  cleanUp(() => {
    client.disconnect();
    return server.close();
  });
  const redis = { isSettled: false, run: (command) => command(client) };
  const told = [];
  const [other, home] = ["other", "home"].map((name) => new SessionStore(redis, "", () => told.push(name)));
  await home.save({ id: "a" });
  await other.end("a");
  expect(told.splice(0)).toEqual(["other"]);

  await home.save({ id: "a" });
  expect(told.splice(0)).toEqual(["home"]);

  redis.isSettled = true;
  await other.repeatMissedEnds();
  await other.repeatMissedEnds();
  expect(told).toEqual(["other"]);
});
