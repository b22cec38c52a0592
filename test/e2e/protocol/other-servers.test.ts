import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { cleanUp } from "../../support/cleanup.ts";
import { connect, ERAS, textOf, toolNames } from "../../support/clients.ts";
import { listen, plainServers } from "../../support/conversation.ts";
import { startGateway } from "../../support/gateway.ts";
import { startGatewayWithClock } from "../../support/movable-clock.ts";
import { everythingServer } from "../../support/official-servers.ts";
import { wireClient } from "../../support/wire.ts";

describe("server-everything behind a drop-in", () => {
  let url;

  beforeAll(async () => {
    const { command, args } = everythingServer();
    url = (await startGateway(undefined, { args: ["--", command, ...args] })).url();
  });

  test.each(ERAS)("completes its elicitation, sampling and roots tools for a %s SDK client", async (era) => {
    const client = await connect(era, url, {
      elicit: ({ mode }) => ({ action: "accept", ...(mode !== "url" && { content: { name: "Ada Example" } }) }),
      sample: ({ messages }) => ({
        role: "assistant",
        model: "test",
        content: { type: "text", text: `An answer to ${messages[0].content.text}` },
      }),
      roots: () => ({ roots: [{ uri: "file:///projects/one", name: "One" }] }),
    });
    const call = async (name, args = {}) => textOf(await client.callTool({ name, arguments: args }));
    await expect
      .poll(async () => (await client.listTools()).tools.map(({ name }) => name))
      .toContain("trigger-elicitation-request");
    expect(await call("trigger-elicitation-request")).toContain("Ada Example");
    expect(await call("trigger-sampling-request", { prompt: "riddle" })).toMatch(/An answer to .*riddle/);
    expect(await call("trigger-url-elicitation", { url: "https://login.example.com/" })).toContain("accept");
    expect(await call("get-roots-list")).toContain("file:///projects/one");
  });
});

describe.each(ERAS)("a %s SDK client on stdio, and a server made with the v2 SDK", (era) => {
  let client;

  beforeAll(async () => {
    const program = fileURLToPath(new URL("../../fixtures/sdk-server.mjs", import.meta.url));
    const elicit = () => ({ action: "accept", content: { name: "Ada" } });
    client = await connect(era, ["--", process.execPath, program], { elicit });
  });

  test("a question is answered", async () => {
    expect(textOf(await client.callTool({ name: "greet" }))).toBe("Hello, Ada, in the modern era");
  });

  test("a new tool is announced", async () => {
    if (era === "modern") await client.listen({ toolsListChanged: true });
    await client.callTool({ name: "grow" });
    await expect
      .poll(() => client.notifications.map(({ method }) => method))
      .toContain("notifications/tools/list_changed");
    expect(await toolNames(client)).toContain("grown");
  });

  test("a call is cancelled after its first progress", async () => {
    const abort = new AbortController();
    const options = { signal: abort.signal, onprogress: () => abort.abort("Enough") };
    const rest = era === "legacy" ? [undefined, options] : [options];
    await expect(client.callTool({ name: "wait" }, ...rest)).rejects.toThrow("Enough");
    await expect.poll(async () => textOf(await client.callTool({ name: "cancellations" }))).toBe("1");
  });
});

/** A drop-in in front of a server without sessions. `answer(request, write)` gives a reply, or nothing to stay open. */
async function behindDropIn(answer) {
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, ...message } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const write = (sent) => response.write(`${JSON.stringify({ jsonrpc: "2.0", ...sent })}\n`);
    response.setHeader("content-type", "application/json");
    const reply = answer(message, write);
    if (!reply) return;
    write({ id, ...reply });
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  cleanUp(() => server.close().closeAllConnections());
  return startGatewayWithClock(undefined, { args: ["--url", `http://127.0.0.1:${server.address().port}/mcp`] });
}

const capabilities = { tools: { listChanged: true } };
const GREETINGS = {
  legacy: {
    initialize: { protocolVersion: "2025-11-25", capabilities, serverInfo: { name: "s", version: "1" } },
    ping: {},
  },
  modern: { "server/discover": { supportedVersions: ["2026-07-28"], capabilities } },
};

function answerIn(era, tool, method) {
  const results = {
    ...GREETINGS[era],
    "tools/list": { tools: [{ name: tool, inputSchema: { type: "object" } }] },
    "tools/call": { content: [] },
  };
  return results[method] ? { result: results[method] } : { error: { code: -32601, message: "Method not found" } };
}

const firstTool = async (client) => (await client.request("tools/list")).result.tools[0].name;

test("a server that streams lines of JSON in place of events is understood", async () => {
  let tool = "old";
  let announce;
  const gateway = await behindDropIn(({ method, params }, write) => {
    if (method === "subscriptions/listen") {
      announce = () => write({ method: "notifications/tools/list_changed" });
      return void write({ method: "notifications/subscriptions/acknowledged", params });
    }
    if (method === "tools/call") {
      write({ method: "notifications/progress", params: { progressToken: params._meta.progressToken, progress: 1 } });
      tool = "new";
      announce();
    }
    return answerIn("modern", tool, method);
  });
  const client = await wireClient("modern", gateway.url());
  const stream = await listen(client, gateway.url());
  const { earlier, result } = await client.request("tools/call", { name: "old", _meta: { progressToken: "p" } });
  expect([earlier[0].params, result.content]).toEqual([{ progressToken: "p", progress: 1 }, []]);
  await stream.first("notifications/tools/list_changed");
  expect(await firstTool(client)).toBe("new");
});

test("a server without sessions is followed when it is deployed anew, with other tools or in another era", async () => {
  let deployed = { era: "legacy", tool: "first" };
  const gateway = await behindDropIn(({ method, params }) => {
    const isModern = params?._meta?.["io.modelcontextprotocol/protocolVersion"] !== undefined;
    if (deployed.era === "modern" && !isModern) return { error: { code: -32022, message: "Unsupported version" } };
    return answerIn(deployed.era, deployed.tool, method);
  });
  const client = await wireClient("legacy", gateway.url());
  expect(await firstTool(client)).toBe("first");
  for (deployed of [
    { era: "legacy", tool: "second" },
    { era: "modern", tool: "third" },
    { era: "legacy", tool: "fourth" },
  ]) {
    await expect.poll(() => gateway.skip(8).then(() => firstTool(client))).toBe(deployed.tool);
  }
});

test("each list of a server that announces nothing is fetched again at its own age, and not within its ttlMs", async () => {
  const capabilities = { tools: {}, resources: {} };
  const { servers, mcpServers } = await plainServers({
    brief: { era: "modern", capabilities },
    lasting: { era: "modern", capabilities, ttlMs: 600_000 },
  });
  const gateway = await startGatewayWithClock({ limits: { listWaitSeconds: 30 }, mcpServers });
  const client = await wireClient("modern", gateway.url());
  const fetchesAfter = async (seconds) => {
    await gateway.skip(seconds);
    for (const name of Object.keys(servers)) await client.call(`${name}__echo`);
    for (const method of ["resources/list", "tools/list"]) await client.request(method);
    return Object.values(servers).map((server) => server.heard("tools/list").length);
  };
  expect(await fetchesAfter(40)).toEqual([1, 1]);
  await gateway.skip(40);
  await expect.poll(() => fetchesAfter(0)).toEqual([2, 1]);
  await gateway.skip(600);
  await expect.poll(() => fetchesAfter(0)).toEqual([3, 2]);
});
