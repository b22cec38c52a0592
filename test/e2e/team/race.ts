import { plainServer } from "../../support/plain-server.ts";
import { wireClient } from "../../support/wire.ts";
import { startReplicas, teamPolicy } from "./replicas.ts";

const LANES = 40;

/**
 * Sends `count` calls to two replicas at a shared burst of 20. Each replica has a caller of its own, so that both
 * charge the one bucket themselves.
 */
export async function race(redis, count) {
  const server = await plainServer();
  const { policy } = await teamPolicy(["ada", "bob"], {
    mcpServers: { legacy: server.entry },
    redis: { ...redis, onFailure: "deny" },
    rateLimit: { requestsPerSecond: 1000, burstSize: 1000, global: { requestsPerSecond: 0.001, burstSize: 20 } },
  });
  const replicas = await startReplicas(policy);
  const clients = await Promise.all(
    ["ada", "bob"].map((name, index) => wireClient("legacy", replicas[index].url(), { token: `${name}-token` })),
  );
  let admitted = 0;
  const lanes = Array.from({ length: LANES }, async (_, lane) => {
    for (let sent = 0; sent < count / LANES; sent++) {
      const { result } = await clients[lane % 2].call("legacy__echo");
      if (!result.isError) admitted++;
    }
  });
  await Promise.all(lanes);
  return { admitted, heard: server.heard("tools/call").length, replicas, clients };
}
