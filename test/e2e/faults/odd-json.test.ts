import { beforeAll, describe, expect, test } from "vitest";
import { plainServers } from "../../support/conversation.ts";
import { textClient } from "../../support/fronts.ts";
import { startGateway } from "../../support/gateway.ts";
import { wireClient } from "../../support/wire.ts";

const script = new URL("../../fixtures/scripts/odd-json.mjs", import.meta.url).href;
const tools = ["echo"];
const depth = 20_000;

let gateway;
let client;

beforeAll(async () => {
  const { mcpServers } = await plainServers({
    piped: { script, tools, ids: "fraction" },
    web: { script, tools, ids: "text", transport: "http" },
    listing: { script, toolDepth: depth, transport: "sse" },
  });
  gateway = await startGateway({ limits: { listWaitSeconds: 30, jsonDepth: 1000 }, mcpServers });
  client = await wireClient("legacy", gateway.url(), { capabilities: { elicitation: {} } });
});

describe.each(["piped", "web"])("the server %s", (name) => {
  const send = (raw, args) =>
    client.request("tools/call", { name: `${name}__echo`, arguments: { raw, ...args }, _meta: { progressToken: 7 } });

  test("is understood though it writes the ids that it was sent in another way", async () => {
    const { earlier, result } = await send(
      '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":ID,"progress":1}}',
    );
    expect([earlier[0].params, result]).toEqual([{ progressToken: 7, progress: 1 }, { content: [] }]);
  });

  test.each([
    ["log", '{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":DEEP}}'],
    ["question", '{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":DEEP}'],
  ])("loses a %s that is too deep to write, and no more", async (_what, raw) => {
    expect(await send(raw, { depth })).toMatchObject({ earlier: [], result: { content: [] } });
  });

  test("fails only the call whose result is too deep to write", async () => {
    const raw = '{"jsonrpc":"2.0","id":ID,"result":DEEP}';
    expect((await send(raw, { depth: 999 })).result).toHaveProperty("a.a.a");
    expect((await send(raw, { depth: 1000 })).error.message).toContain("nested deeper than 1000");
  });
});

test("a list that is too deep to write costs only its own server's tools", async () => {
  const { result } = await client.request("tools/list");
  expect(result.tools.map(({ name }) => name)).toEqual(["piped__echo", "web__echo"]);
});

test("a request as deep as limits.jsonDepth can allow is passed on, and a deeper one is refused", async () => {
  const { request } = await textClient(gateway, { era: "modern", front: "http" });
  const callAt = (levels) =>
    request("tools/call", `"name":"web__echo","arguments":{"a":${"[".repeat(levels)}${"]".repeat(levels)}}`);
  expect((await callAt(997)).body.result).toBeDefined();
  const { status, body } = await callAt(998);
  expect([status, body.error.message]).toEqual([400, expect.stringMatching(/limits.jsonDepth.*1000/)]);
});
