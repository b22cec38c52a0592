import { beforeAll, describe, expect, test } from "vitest";
import { connect, ERAS, textOf } from "../../support/clients.ts";
import {
  as,
  beginCall,
  callers,
  callsHeard,
  cancel,
  listen,
  plainServers,
  wasCancelled,
} from "../../support/conversation.ts";
import { startGateway } from "../../support/gateway.ts";
import { wireClient } from "../../support/wire.ts";
import { NAMES, PAIRS, SERVERS } from "./era-pairs.ts";

const LOG_LEVEL = "io.modelcontextprotocol/logLevel";
const TOOLS_CHANGED = "notifications/tools/list_changed";
const UPDATED = "notifications/resources/updated";

let gateway;
let servers;
let url;

beforeAll(async () => {
  const started = await plainServers({
    ...Object.fromEntries(SERVERS),
    shared: { settings: { isolation: "shared" } },
    hidden: {},
  });
  servers = started.servers;
  gateway = await startGateway({
    auth: callers("ann", "bob"),
    limits: { listWaitSeconds: 30 },
    mcpServers: started.mcpServers,
    customModes: [
      { slug: "work", allowedMcpServers: [...NAMES, "shared"], deniedTools: ["*/secret*"] },
      { slug: "other", allowedMcpServers: ["hidden"] },
    ],
  });
  url = gateway.url("work");
});

const logsOf = (messages) =>
  messages.filter(({ method }) => method === "notifications/message").map(({ params }) => params);

describe.each(PAIRS)("a $era client and a $name server", ({ era, name }) => {
  test("progress arrives in order, under the client's token, before the result", async () => {
    const client = await wireClient(era, url, as("ann"));
    const params = { name: `${name}__sleep`, arguments: { ms: 3, steps: 3 } };
    const { earlier } = await client.request("tools/call", { ...params, _meta: { progressToken: "mine" } });
    expect(earlier.map(({ params }) => params)).toEqual(
      [1, 2, 3].map((progress) => ({ progressToken: "mine", progress, total: 3, message: "slept" })),
    );
    expect((await client.request("tools/call", params)).earlier).toEqual([]);
  });

  test("an SDK client's cancellation reaches the server", async () => {
    const client = await connect(era, url, as("ann"));
    const tag = `cancelled by ${era}`;
    const abort = new AbortController();
    const options = { signal: abort.signal, onprogress: () => abort.abort("Enough") };
    const params = { name: `${name}__hold`, arguments: { tag } };
    await expect(client.callTool(params, ...(era === "legacy" ? [undefined, options] : [options]))).rejects.toThrow(
      "Enough",
    );
    await expect.poll(() => wasCancelled(servers[name], tag)).toBe(true);
  });

  test("logs are filtered by the client's own level", async () => {
    const client = await wireClient(era, url, as("ann"));
    const levelsHeard = async (_meta) => {
      const params = { name: `${name}__log`, arguments: { levels: ["debug", "warning", "error"] }, _meta };
      return logsOf((await client.request("tools/call", params)).earlier).map(({ level }) => level);
    };
    expect(await levelsHeard()).toEqual(era === "legacy" ? ["debug", "warning", "error"] : []);
    if (era === "legacy") await client.request("logging/setLevel", { level: "warning" });
    expect(await levelsHeard(era === "modern" ? { [LOG_LEVEL]: "warning" } : undefined)).toEqual(["warning", "error"]);
    if (name.startsWith("legacy")) expect(servers[name].heard("logging/setLevel")).not.toEqual([]);
    else expect(servers[name].heard("tools/call").at(-1).message.params._meta[LOG_LEVEL]).toBe("warning");
  });

  test("a subscription brings the updates of its own resource, and ends at the server too", async () => {
    const client = await wireClient(era, url, as("ann"));
    const uri = `${name}://items/${era}`;
    const stream = await listen(client, url, { resourceSubscriptions: [uri] });
    if (era === "legacy") expect((await client.request("resources/subscribe", { uri })).result).toEqual({});
    for (const touched of [`${name}://note`, uri]) await client.call(`${name}__touch`, { uri: touched });
    const _meta = era === "modern" ? { "io.modelcontextprotocol/subscriptionId": "listen" } : undefined;
    expect((await stream.first(UPDATED)).params).toEqual({ uri, _meta });

    const isEnd = ({ message, hungUp }) => hungUp || /unsubscribe|cancelled/.test(message?.method);
    const ends = () => servers[name].journal().filter(isEnd).length;
    const before = ends();
    if (era === "legacy") await client.request("resources/unsubscribe", { uri });
    else stream.hangUp();
    await expect.poll(ends).toBe(before + 1);
  });

  test("a change of a list is announced once, and 200 announcements of no change not at all", async () => {
    const client = await wireClient(era, url, as("ann"));
    await client.call(`${name}__echo`);
    const stream = await listen(client, url, { toolsListChanged: true, promptsListChanged: true });
    const fetches = () => servers[name].heard("tools/list").length;
    const before = fetches();
    await client.call(`${name}__change`, { times: 200, item: `secret-${era}` });
    await expect.poll(fetches).toBeGreaterThan(before);
    await client.request("tools/list");
    await client.call(`${name}__change`, { list: "prompts", item: { name: `new-${era}` } });
    await stream.first("notifications/prompts/list_changed");
    expect(stream.of(TOOLS_CHANGED)).toEqual([]);
    expect(fetches() - before).toBeLessThan(50);

    await client.call(`${name}__change`, { times: 200, item: `new-${era}` });
    await stream.first(TOOLS_CHANGED);
    expect((await client.request("tools/list")).result.tools.map((tool) => tool.name)).toContain(`${name}__new-${era}`);
    expect(stream.of(TOOLS_CHANGED)).toHaveLength(1);
  });
});

describe.each(ERAS)("two %s callers with the same request id and progress token", (era) => {
  test.each([...NAMES, "shared"])(
    "each hear their own call only, and one cancels only its own, on %s",
    async (name) => {
      const [ann, bob] = await Promise.all(["ann", "bob"].map((caller) => wireClient(era, url, as(caller))));
      const options = { id: 1, _meta: { progressToken: 1, [LOG_LEVEL]: "debug" } };
      const [annTag, bobTag] = [`ann ${era}`, `bob ${era}`];
      const annCall = beginCall(ann, `${name}__hold`, { tag: annTag }, options);
      const bobCall = beginCall(bob, `${name}__hold`, { tag: bobTag }, options);
      await Promise.all([annCall, bobCall].map((call) => call.first("notifications/progress")));
      await cancel(ann, url, annCall, 1);
      await expect.poll(() => wasCancelled(servers[name], annTag)).toBe(true);
      // The server ignores the cancellation: it logs, reports progress and replies while Bob's is the only call in flight.
      await ann.call(`${name}__release`, { held: annTag });
      await bob.call(`${name}__release`, { held: bobTag });

      expect(textOf((await bobCall.reply()).result)).toBe(bobTag);
      expect(await annCall.reply()).toBeUndefined();
      expect(bobCall.of("notifications/progress")).toHaveLength(2);
      expect(JSON.stringify(bobCall.messages)).not.toContain(annTag);
      expect(JSON.stringify(annCall.messages)).not.toContain(bobTag);
      if (name !== "shared") expect(logsOf(bobCall.messages)[0].data).toBe(bobTag);
      expect(wasCancelled(servers[name], bobTag)).toBe(false);
      expect(callsHeard(servers[name], annTag)).toHaveLength(1);
    },
  );
});

test("what a shared server logs after one caller's call does not reach another caller's", async () => {
  const [ann, bob] = await Promise.all(["ann", "bob"].map((caller) => wireClient("legacy", url, as(caller))));
  await ann.call("shared__afterwards", { method: "notifications/message", params: { level: "error", data: "Ann's" } });
  const { earlier, result } = await bob.call("shared__sleep", { ms: 300 });
  expect([earlier, textOf(result)]).toEqual([[], "slept"]);
});

test("a log outside any call reaches the caller's own sessions only", async () => {
  const [ann, bob] = await Promise.all(["ann", "bob"].map((caller) => wireClient("legacy", url, as(caller))));
  const [annStream, bobStream] = await Promise.all([ann, bob].map((client) => listen(client, url)));
  for (const [client, data, stream] of [
    [ann, "Ann's", annStream],
    [bob, "Bob's", bobStream],
  ]) {
    await client.call("legacy-stdio__afterwards", { method: "notifications/message", params: { level: "info", data } });
    await stream.first("notifications/message");
  }
  expect([annStream, bobStream].map(({ messages }) => logsOf(messages).map(({ data }) => data))).toEqual([
    ["Ann's"],
    ["Bob's"],
  ]);
});

test.each(ERAS)("a %s client hears of no change on another caller's connection, or outside its mode", async (era) => {
  const [ann, bob] = await Promise.all(["ann", "bob"].map((caller) => wireClient(era, url, as(caller))));
  const elsewhere = await wireClient(era, gateway.url("other"), as("bob"));
  await bob.call("legacy-stdio__echo");
  const annStream = await listen(ann, url);
  const bobStream = await listen(bob, url, { toolsListChanged: true, resourcesListChanged: true });
  await elsewhere.call("hidden__change", { item: `elsewhere-${era}` });
  await ann.call("legacy-stdio__change", { item: `anns-${era}` });
  await annStream.first(TOOLS_CHANGED);
  await bob.call("legacy-stdio__change", { list: "resources", item: { name: era, uri: `bobs://${era}` } });
  await bobStream.first("notifications/resources/list_changed");
  expect(bobStream.of(TOOLS_CHANGED)).toEqual([]);
  expect(JSON.stringify(await bob.request("tools/list"))).not.toContain(`anns-${era}`);
});

test("a listen is sent only what it asked for, and is not granted what its mode hides", async () => {
  const client = await wireClient("modern", url, as("ann"));
  const filter = {
    promptsListChanged: true,
    resourceSubscriptions: ["hidden://note", "none://x", "legacy-http://note"],
  };
  const stream = await listen(client, url, filter);
  expect(stream.agreed).toEqual({ promptsListChanged: true, resourceSubscriptions: ["legacy-http://note"] });
  await client.call("legacy-stdio__change", { item: "unheard" });
  await client.call("legacy-stdio__change", { list: "prompts", item: { name: "heard" } });
  await stream.first("notifications/prompts/list_changed");
  expect(stream.of(TOOLS_CHANGED)).toEqual([]);
  expect(servers.hidden.heard("resources/subscribe")).toEqual([]);
});

test("two subscribers share one subscription at the server, which lasts while either wants it", async () => {
  const uri = "legacy-stdio://items/both";
  const [first, second] = await Promise.all([1, 2].map(() => wireClient("legacy", url, as("ann"))));
  const stream = await listen(second, url);
  for (const client of [first, second]) await client.request("resources/subscribe", { uri });
  await first.request("resources/unsubscribe", { uri });
  await first.call("legacy-stdio__touch", { uri });
  expect((await stream.first(UPDATED)).params).toEqual({ uri });
  expect(servers["legacy-stdio"].heard().filter(({ message }) => message.params?.uri === uri)).toHaveLength(1);
});

test("a legacy client's ping is answered, and an unknown level refused", async () => {
  const client = await wireClient("legacy", url, as("ann"));
  expect((await client.request("ping")).result).toEqual({});
  expect((await client.request("logging/setLevel", { level: "loud" })).error.code).toBe(-32602);
});

test.each(["legacy-stdio", "legacy-http"])("the ping of a %s server is answered without the client", async (name) => {
  const client = await wireClient("modern", url, as("ann"));
  expect(textOf((await client.call(`${name}__ask`, { questions: [{ method: "ping" }] })).result)).toBe("[{}]");
});

test.each(PAIRS)("a $era client completes a template's argument on a $name server", async ({ era, name }) => {
  const client = await wireClient(era, url, as("ann"));
  const ref = { type: "ref/resource", uri: `${name}://items/{id}` };
  const { result } = await client.request("completion/complete", { ref, argument: { name: "id", value: "4" } });
  expect(result.completion.values).toEqual([`${name} ${ref.uri} 4`]);
});
