import { beforeAll, describe, expect, test } from "vitest";
import { ERAS, textOf } from "../../support/clients.ts";
import {
  as,
  beginCall,
  callers,
  callsHeard,
  gauge,
  jsonOf,
  listen,
  plainServers,
  tell,
  wasCancelled,
} from "../../support/conversation.ts";
import { startGateway } from "../../support/gateway.ts";
import { startGatewayWithClock } from "../../support/movable-clock.ts";
import { isRunning } from "../../support/plain-server.ts";
import { wireClient } from "../../support/wire.ts";

const whoIs = async (client, server) => jsonOf(await client.call(`${server}__whoami`));
const pidOf = async (client, server) => (await whoIs(client, server)).pid;
const withProgress = { _meta: { progressToken: 1 } };

describe("connections", () => {
  let gateway;
  let servers;
  const clientOf = (era, caller, rest) => wireClient(era, gateway.url(), as(caller, rest));

  beforeAll(async () => {
    const started = await plainServers({
      caller: {},
      shared: { settings: { isolation: "shared" } },
      session: { settings: { isolation: "session" } },
      web: { transport: "http", settings: { isolation: "session" } },
      brief: { era: "modern", settings: { idleTimeout: 60 } },
      hasty: { settings: { timeout: 100 } },
    });
    servers = started.servers;
    const policy = {
      auth: callers("ann", "bob", "cy"),
      limits: { listWaitSeconds: 30 },
      mcpServers: started.mcpServers,
    };
    gateway = await startGatewayWithClock(policy);
  });

  test("are not started for callers who only list", async () => {
    for (const caller of ["ann", "bob", "cy"]) await (await clientOf("legacy", caller)).request("tools/list");
    for (const name of ["caller", "shared", "session"]) expect(servers[name].pids()).toHaveLength(1);
  });

  test.each([
    { server: "caller", sees: ["secret", "secret", "secret", "nothing"] },
    { server: "shared", sees: ["secret", "secret", "secret", "secret"] },
    { server: "session", sees: ["secret", "nothing", "nothing", "nothing"] },
  ])("under $server isolation keep what a session stores from those outside that scope", async ({ server, sees }) => {
    const clients = await Promise.all([
      clientOf("legacy", "ann"),
      clientOf("legacy", "ann"),
      clientOf("modern", "ann"),
      clientOf("legacy", "bob"),
    ]);
    await clients[0].call(`${server}__remember`, { value: "secret" });
    const recalled = await Promise.all(clients.map((client) => client.call(`${server}__recall`)));
    expect(recalled.map(({ result }) => textOf(result))).toEqual(sees);
  });

  test("are not shared by clients that declare different capabilities", async () => {
    const plain = await whoIs(await clientOf("legacy", "ann"), "caller");
    const able = await whoIs(await clientOf("legacy", "ann", { capabilities: { sampling: {} } }), "caller");
    expect([plain.capabilities, able.capabilities]).toEqual([{}, { sampling: {} }]);
    expect(able.pid).not.toBe(plain.pid);
  });

  test.each([
    ["deletes it", (client) => fetch(gateway.url(), { method: "DELETE", headers: client.headers })],
    ["vanishes for an hour", () => gateway.skip(3700)],
  ])("of a session end when its client %s", async (_how, end) => {
    const client = await clientOf("legacy", "cy");
    const stream = await listen(client, gateway.url());
    await client.request("resources/subscribe", { uri: "session://note" });
    const pid = await pidOf(client, "session");
    await client.call("web__echo", { tag: pid });
    const upstreamSession = callsHeard(servers.web, pid)[0].headers["mcp-session-id"];
    stream.hangUp();
    await client.request("ping");
    await end(client);
    await expect.poll(() => isRunning(pid)).toBe(false);
    await expect.poll(() => servers.web.journal().map(({ ended }) => ended)).toContain(upstreamSession);
    expect((await client.request("ping")).status).toBe(404);
  });

  test("stop when idle, keep their lists, and start again on the next call", async () => {
    const client = await clientOf("legacy", "ann");
    const pid = await pidOf(client, "brief");
    await gateway.skip(30);
    expect(await pidOf(client, "brief")).toBe(pid);
    await expect.poll(() => gateway.skip(2).then(servers.brief.livePids)).toEqual([]);
    expect(JSON.stringify(await client.request("tools/list"))).toContain("brief__echo");
    expect(await gauge(gateway, 'server_connections{server="brief"}', "ann")).toBe(0);
    expect(await pidOf(client, "brief")).not.toBe(pid);
  });

  test("that have stopped answering are replaced once idle", async () => {
    const client = await clientOf("legacy", "ann");
    const pid = await pidOf(client, "brief");
    process.kill(pid, "SIGSTOP");
    await expect.poll(() => gateway.skip(2).then(() => isRunning(pid))).toBe(false);
    expect(await pidOf(client, "brief")).not.toBe(pid);
  });

  test("are not idle while a user thinks about a question", async () => {
    const client = await clientOf("legacy", "ann", { capabilities: { elicitation: {} } });
    const call = beginCall(client, "brief__elicit");
    const { id } = await call.first("elicitation/create");
    await gateway.skip(200);
    await tell(client, gateway.url(), { id, result: { action: "cancel" } });
    expect(jsonOf(await call.reply())).toEqual({ action: "cancel" });
  });

  test.each(ERAS)("are not idle while a %s client waits for a resource's updates", async (era) => {
    const client = await clientOf(era, "bob");
    const stream = await listen(client, gateway.url(), { resourceSubscriptions: ["brief://note"] });
    if (era === "legacy") await client.request("resources/subscribe", { uri: "brief://note" });
    const pid = await pidOf(client, "brief");
    await gateway.skip(200);
    await client.call("brief__touch", { uri: "brief://note" });
    await stream.first("notifications/resources/updated");
    expect(await pidOf(client, "brief")).toBe(pid);
  });

  test.each(ERAS)("time a %s client's call out only after `timeout` without progress", async (era) => {
    const client = await clientOf(era, "ann");
    const call = beginCall(client, "hasty__hold", { tag: era }, withProgress);
    for (const reports of [1, 2, 3]) {
      await expect.poll(() => call.of("notifications/progress")).toHaveLength(reports);
      await gateway.skip(70);
      if (reports < 3) await client.call("hasty__nudge", { held: era });
    }
    expect(wasCancelled(servers.hasty, era)).toBe(false);
    await gateway.skip(31);
    expect((await call.reply()).error.message).toMatch(/"hasty".*timeout \(100 s\).*outcome is unknown/);
    await expect.poll(() => wasCancelled(servers.hasty, era)).toBe(true);
  });
});

describe("limits.processesPerServer", () => {
  const names = ["a", "b", "c", "d", "e"];
  let url;
  let server;

  beforeAll(async () => {
    const { servers, mcpServers } = await plainServers({ few: { settings: { isolation: "session" } } });
    server = servers.few;
    url = (
      await startGateway({
        auth: callers(...names),
        limits: { processesPerServer: 4, listWaitSeconds: 30 },
        mcpServers,
      })
    ).url();
  });

  test("lets clients of different capabilities list at once, though their caller has room for one process", async () => {
    const before = server.pids().length;
    const kinds = [{ sampling: {} }, { elicitation: {} }, { sampling: {}, elicitation: {} }];
    const clients = await Promise.all(
      kinds.map((capabilities) => wireClient("modern", url, as("a", { capabilities }))),
    );
    for (const { result } of await Promise.all(clients.map((client) => client.request("tools/list")))) {
      expect(result.tools).not.toEqual([]);
    }
    expect(server.pids()).toHaveLength(before + 3);
  });

  test("stops the longest idle process to make room, and refuses when all are busy", async () => {
    const clients = await Promise.all(names.map((name) => wireClient("legacy", url, as(name))));
    const pids = [];
    for (const client of clients.slice(0, 4)) pids.push(await pidOf(client, "few"));
    await pidOf(clients[0], "few");
    pids.push(await pidOf(clients[4], "few"));
    expect(server.livePids().sort()).toEqual(pids.toSpliced(1, 1).sort());

    const holders = clients.toSpliced(1, 1);
    for (const client of holders) await beginCall(client, "few__hold", { tag: "full" }).first("notifications/message");
    expect((await clients[1].call("few__echo")).error.message).toContain(
      "every process of limits.processesPerServer (4)",
    );
    expect((await (await wireClient("legacy", url, as("a"))).call("few__echo")).error.message).toContain("quarter");
    for (const client of holders) await client.call("few__release", { held: "full" });
    await expect.poll(async () => (await clients[1].call("few__echo")).error).toBeUndefined();
  });

  test("holds a caller's abandoned sessions to a quarter of them", async () => {
    const pids = [];
    while (pids.length < 4) pids.push(await pidOf(await wireClient("legacy", url, as("a")), "few"));
    expect(pids.filter(isRunning)).toEqual(pids.slice(-1));
  });
});

test("50 abandoned sessions of a drop-in cost one process", async () => {
  const { plain } = (await plainServers({ plain: {} })).servers;
  const gateway = await startGateway(undefined, { args: ["--", plain.entry.command, ...plain.entry.args] });
  const pids = new Set();
  for (let opened = 0; opened < 50; opened++) {
    const client = await wireClient("legacy", gateway.url(), { capabilities: { elicitation: {} } });
    pids.add(jsonOf(await client.call("whoami")).pid);
  }
  expect(pids.size).toBe(1);
  expect(plain.livePids()).toEqual([...pids]);
});
