import { setTimeout as delay } from "node:timers/promises";
import { expect } from "vitest";
import { cleanUp } from "../../support/cleanup.ts";
import { connect, textOf } from "../../support/clients.ts";
import { bearer, startGateway, tokenEntry } from "../../support/gateway.ts";
import { plainServer } from "../../support/plain-server.ts";
import { startRedis } from "../../support/redis.ts";

export async function aRedis() {
  const redis = await startRedis();
  cleanUp(redis.close);
  return redis;
}

/** A server of each era, under the era's name, and a token for each of `callers` and for the admin `ops`. */
export async function teamPolicy(callers, rest) {
  const servers = { legacy: await plainServer({ era: "legacy" }), modern: await plainServer({ era: "modern" }) };
  const policy = {
    mcpServers: { legacy: servers.legacy.entry, modern: servers.modern.entry },
    auth: { tokens: [...callers.map((name) => tokenEntry(name)), tokenEntry("ops", { admin: true })] },
    limits: { listWaitSeconds: 30 },
    ...rest,
  };
  return { policy, servers };
}

export const startReplicas = (policy, options) => Promise.all([0, 1].map(() => startGateway(policy, options)));

/** A `fetch` that sends each request to the next of `replicas`, which a test may change as it goes. */
function inTurn(replicas) {
  let sent = 0;
  return (url, init) => fetch(replicas[sent++ % replicas.length].base + new URL(url).pathname, init);
}

/** A real client that answers questions, and whose first request goes to the first of `replicas`. */
export function roamingClient(era, replicas, caller, options) {
  return connect(era, replicas[0].url(), {
    token: `${caller}-token`,
    fetch: inTurn(replicas),
    elicit: ({ message }) => ({ action: "accept", content: { answer: `to ${message}` } }),
    ...options,
  });
}

export const call = async (client, name, args = {}) => textOf(await client.callTool({ name, arguments: args }));

export async function expectAnswered(client, server, message) {
  const answer = JSON.parse(await call(client, `${server}__elicit`, { message }));
  expect(answer).toEqual({ action: "accept", content: { answer: `to ${message}` } });
}

/** The tool calls that a plain server has heard with this `tag` among their arguments. */
export const heardWith = (server, tag) =>
  server.heard("tools/call").filter(({ message }) => message.params.arguments?.tag === tag);

export async function metric(gateway, series) {
  const text = await (await fetch(`${gateway.base}/metrics`, { headers: bearer("ops") })).text();
  const line = text.split("\n").find((line) => line.startsWith(`modegate_${series} `));
  return line && Number(line.split(" ").pop());
}

/** Keeps one call of each client in flight. Every call has its own tag, so that one that ran twice would show. */
export function keepCalling(clients, name = "load") {
  const calls = [];
  let isStopped = false;
  const loops = clients.map(async (client, index) => {
    while (!isStopped) {
      const made = { client: index, tag: `${name}-${calls.length}`, error: undefined, answer: undefined };
      calls.push(made);
      await call(client, "legacy__sleep", { ms: 30, tag: made.tag }).then(
        (answer) => Object.assign(made, { answer }),
        (error) => Object.assign(made, { error }),
      );
      if (made.error) await delay(20);
    }
  });
  return {
    failures: () => calls.filter(({ error }) => error),
    /** Resolves once every client has had three more calls answered. */
    async goesOn() {
      const from = calls.length;
      const answered = (index) =>
        calls.slice(from).filter(({ client, tag, answer }) => client === index && answer === tag);
      await expect.poll(() => clients.every((_, index) => answered(index).length >= 3)).toBe(true);
    },
    async stop(server) {
      isStopped = true;
      await Promise.all(loops);
      const tags = server.heard("tools/call").flatMap(({ message }) => message.params.arguments?.tag ?? []);
      expect(tags).toEqual([...new Set(tags)]);
    },
  };
}
