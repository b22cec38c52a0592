import { beforeAll, describe, expect, test } from "vitest";
import { backoffMs } from "../../../upstreams/waiting.ts";
import { connect, ERAS, textOf } from "../../support/clients.ts";
import {
  beginCall,
  callsHeard,
  gauge,
  jsonOf,
  listen,
  plainServers,
  wasCancelled,
} from "../../support/conversation.ts";
import { startGatewayWithClock } from "../../support/movable-clock.ts";
import { wireClient } from "../../support/wire.ts";

const NAMES = ["legacy-stdio", "modern-stdio", "legacy-http", "modern-http", "legacy-sse"];
const withProgress = { _meta: { progressToken: 1 } };
const hex = (text) => Buffer.from(text).toString("hex");

let gateway;
let servers;
let url;

beforeAll(async () => {
  const optionsOf = ([era, transport]) => ({ era, transport, settings: { timeout: 0 } });
  const started = await plainServers(Object.fromEntries(NAMES.map((name) => [name, optionsOf(name.split("-"))])));
  servers = started.servers;
  gateway = await startGatewayWithClock({ limits: { listWaitSeconds: 30 }, mcpServers: started.mcpServers });
  url = gateway.url();
});

/** Kills the server, and waits until a call gets through again. */
async function restart(name, client) {
  const server = servers[name];
  if (server.stop) await server.stop().then(server.start);
  else process.kill(server.livePids()[0], "SIGKILL");
  await expect.poll(async () => (await client.call(`${name}__echo`)).error).toBeUndefined();
}

describe("a server's output", () => {
  test.each([
    ["a banner, a blank line and a number", [hex("Welcome!\n\n42\n")]],
    ["JSON that is no message", [hex('null\n[]\n{}\n"text"\n{"jsonrpc":"2.0"}\n{"id":1,"result":{}}\n')]],
    [
      "replies that nobody waits for",
      [hex('{"jsonrpc":"2.0","id":99999,"result":{}}\n{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":""}}\n')],
    ],
    ["bytes that are not UTF-8", ["fffe00c3", "0a"]],
    ["a banner without its newline", [hex("Loading...")]],
    ["100,000 lines", [[hex("noise\n"), 100_000]]],
    ["a line longer than any result may be", [[hex("0123456789"), 7_000_000], "0a"]],
  ])("may hold %s", async (_what, pieces) => {
    const client = await wireClient("modern", url);
    expect(textOf((await client.call("legacy-stdio__spill", { pieces })).result)).toBe("spilt");
  });

  test("is logged where it is skipped, within bounds", () => {
    const skipped = gateway.logs().filter(({ msg }) => msg?.startsWith("skipped output"));
    expect(skipped.map(({ start }) => start).slice(0, 2)).toEqual(["Welcome!", "42"]);
    expect(skipped.length).toBeLessThan(500);
  });

  test("may come one byte at a time", async () => {
    const client = await wireClient("modern", url);
    expect(textOf((await client.call("legacy-stdio__echo", { byteByByte: "é 漢 🙂" })).result)).toBe("é 漢 🙂");
  });
});

describe.each(ERAS)("a %s client", (era) => {
  test.each(NAMES)("that hangs up on a %s server's call troubles nobody else", async (name) => {
    const [leaver, stayer] = await Promise.all([wireClient(era, url), wireClient(era, url)]);
    const tag = `left by ${era}`;
    const [left, kept] = [
      beginCall(leaver, `${name}__hold`, { tag }, withProgress),
      beginCall(stayer, `${name}__hold`, { tag: era }, withProgress),
    ];
    await Promise.all([left, kept].map((call) => call.first("notifications/progress")));
    left.hangUp();
    // Only the modern era makes a hang-up a cancellation.
    await expect.poll(() => wasCancelled(servers[name], tag)).toBe(era === "modern");
    for (const held of [tag, era]) await stayer.call(`${name}__release`, { held });
    expect(textOf((await kept.reply()).result)).toBe(era);
    expect(await gauge(gateway, "requests_in_flight")).toBe(0);
  });

  test("that stops reading is dropped, and holds no one up", async () => {
    const [stalled, other] = await Promise.all([wireClient(era, url), wireClient(era, url)]);
    const params = { name: "legacy-stdio__flood", arguments: { count: 300, bytes: 100_000 }, ...withProgress };
    const response = await stalled.send("tools/call", params);
    expect(jsonOf(await other.call("legacy-stdio__echo")).tool).toBe("echo");
    for (const seconds of [5, 5]) await gateway.skip(seconds);
    await expect(response.text()).rejects.toThrow("terminated");
    if (era === "legacy") await fetch(url, { method: "DELETE", headers: stalled.headers });
    await expect.poll(() => gauge(gateway, "requests_in_flight")).toBe(0);
  });

  test("waits 310 s for quiet calls, on streams that proxies keep open", async () => {
    const client = await wireClient(era, url);
    const tag = `slow for ${era}`;
    const responses = NAMES.map((name) => client.send("tools/call", { name: `${name}__hold`, arguments: { tag } }));
    for (const name of NAMES) await expect.poll(() => callsHeard(servers[name], tag)).toHaveLength(1);
    await gateway.skip(310);
    for (const name of NAMES) await client.call(`${name}__release`, { held: tag });
    for (const response of await Promise.all(responses)) {
      const text = await response.text();
      expect(response.headers.get("x-accel-buffering")).toBe("no");
      expect(text.match(/^: /gm).length).toBeGreaterThanOrEqual(20);
      expect(text).toContain(`"text":"${tag}"`);
    }
  });
});

test("a session's new stream replaces its old one", async () => {
  const client = await wireClient("legacy", url);
  const [old, fresh] = [await listen(client, url), await listen(client, url)];
  expect(await old.ended).toBe("ended");
  await client.call("legacy-stdio__change", { item: "added" });
  await fresh.first("notifications/tools/list_changed");
  expect(old.messages).toEqual([]);
});

describe.each(NAMES)("a %s server", (name) => {
  test("that dies in mid-call is not sent the call again, and the caller is told so", async () => {
    const client = await wireClient("modern", url);
    const { error } = await client.call(`${name}__crash`, { tag: "write" });
    expect(error.message).toMatch(new RegExp(`"${name}".*outcome is unknown`));
    await servers[name].start?.();
    await expect.poll(async () => (await client.call(`${name}__echo`)).error).toBeUndefined();
    expect(callsHeard(servers[name], "write")).toHaveLength(1);
  });

  test("that comes back is subscribed to again", async () => {
    const client = await wireClient("legacy", url);
    const uri = `${name}://note`;
    const stream = await listen(client, url);
    await client.request("resources/subscribe", { uri });
    await restart(name, client);
    const updates = () =>
      client.call(`${name}__touch`, { uri }).then(() => stream.of("notifications/resources/updated"));
    await expect.poll(updates).not.toEqual([]);
  });
});

test("an SDK client's session outlives a server that is killed ten times", async () => {
  const client = await connect("legacy", url);
  const pid = () => client.callTool({ name: "legacy-stdio__whoami" }).then((result) => jsonOf({ result }).pid);
  const killed = new Set();
  while (killed.size < 10) {
    const running = await pid();
    killed.add(running);
    process.kill(running, "SIGKILL");
    await expect.poll(pid).not.toBe(running);
  }
  expect(servers["legacy-stdio"].livePids()).toHaveLength(1);
});

test("an HTTP server that has forgotten its session gets one new handshake, and each refused request once", async () => {
  const server = servers["legacy-http"];
  const client = await wireClient("modern", url);
  await client.call("legacy-http__echo");
  await fetch(server.entry.url, {
    method: "DELETE",
    headers: { "mcp-session-id": server.heard("tools/call").at(-1).headers["mcp-session-id"] },
  });
  const handshakes = server.heard("initialize").length;
  const tags = Array.from({ length: 20 }, (_, index) => `resent ${index}`);
  const replies = await Promise.all(tags.map((tag) => client.call("legacy-http__echo", { tag })));
  expect(replies.map((reply) => jsonOf(reply).args.tag)).toEqual(tags);
  expect(tags.map((tag) => callsHeard(server, tag).length)).toEqual(tags.map(() => 1));
  expect(server.heard("initialize")).toHaveLength(handshakes + 1);
});

test("the pause before a new start grows to 8 s at most, and varies", () => {
  const pauses = (failures) => Array.from({ length: 100 }, () => backoffMs(failures));
  expect(Math.max(...pauses(1))).toBeLessThanOrEqual(250);
  expect(Math.min(...pauses(2000))).toBeGreaterThanOrEqual(4000);
  expect(Math.max(...pauses(2000))).toBeLessThanOrEqual(8000);
  expect(new Set(pauses(6)).size).toBeGreaterThan(50);
});
