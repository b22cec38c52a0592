import { fileURLToPath } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { ERAS } from "../../support/clients.ts";
import { FRONTS, textClient } from "../../support/fronts.ts";
import { startGateway } from "../../support/gateway.ts";
import { plainServer } from "../../support/plain-server.ts";
import { wireClient } from "../../support/wire.ts";

const script = fileURLToPath(new URL("../../fixtures/scripts/verbatim.mjs", import.meta.url));
const UPSTREAMS = [
  { name: "old", era: "legacy", transport: "sse" },
  { name: "new", era: "modern", transport: "http" },
  { name: "piped", era: "legacy", transport: "stdio" },
];
const ERA_FIELDS = ["resultType", "io.modelcontextprotocol/serverInfo"];
const withoutEraFields = (text) => JSON.parse(text, (key, value) => (ERA_FIELDS.includes(key) ? undefined : value));

const RICH_TOOL = {
  name: "reply",
  title: "Réponse 🙂",
  icons: [{ src: "data:image/png;base64,AA==", sizes: ["48x48"], vendor: 1 }],
  annotations: { readOnlyHint: true, vendorHint: [null] },
  inputSchema: {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    $defs: { thing: { oneOf: [{ const: null }, { type: "object" }] } },
    properties: { result: { $ref: "#/$defs/thing", default: null } },
    additionalProperties: false,
  },
  outputSchema: { type: "object", properties: { count: { type: "integer" } }, required: ["count"] },
  _meta: { "vendor/key": { deep: [1, "two"] } },
  fieldOfTomorrow: { empty: {} },
};

const servers = {};
let gateway;

beforeAll(async () => {
  for (const options of UPSTREAMS) {
    servers[options.name] = await plainServer({ ...options, script, tools: [RICH_TOOL, "echo", "large"] });
  }
  gateway = await startGateway({
    server: { sse: true },
    limits: { listWaitSeconds: 50 },
    mcpServers: Object.fromEntries(UPSTREAMS.map(({ name }) => [name, servers[name].entry])),
    customModes: [{ slug: "all" }],
  });
});

describe.each(FRONTS)("a $era client on $front", (way) => {
  let client;

  beforeAll(async () => {
    client = await textClient(gateway, way, "all");
  });

  describe.each(UPSTREAMS)("and a $era server on $transport", ({ name }) => {
    const lastCall = () => servers[name].heard("tools/call").at(-1);

    test("sees a tool's definition whole", async () => {
      const { tools } = (await client.request("tools/list")).body.result;
      expect(tools).toContainEqual({ ...RICH_TOOL, name: `${name}__reply` });
    });

    test("gets a result unchanged, with unknown parts and against its own outputSchema", async () => {
      const result = {
        content: [
          { type: "hologram", frames: [1, null] },
          { type: "text", text: "a\u2028\r\n\u0000\ud800 /home/me/file pid 42", annotations: { priority: 0.5 } },
        ],
        structuredContent: { count: "not an integer" },
        _meta: { "vendor/trace": "x" },
        fieldOfTomorrow: [],
      };
      expect(withoutEraFields((await client.call(`${name}__reply`, { result })).text).result).toEqual(result);
    });

    test("gets an error unchanged, with its data", async () => {
      const error = { code: -31999, message: "ENOENT /srv/a.txt", data: { uri: "x", more: [{ a: null }] }, extra: 1 };
      expect((await client.call(`${name}__reply`, { error })).body.error).toEqual(error);
    });

    test("keeps the digits of numbers in the id, the arguments and the result", async () => {
      const numbers = "[9007199254740993,-1.0,1e400,0.1000000000000000000001,-0]";
      const verbatim = JSON.stringify(`{"content":[],"structuredContent":{"n":${numbers}}}`);
      const members = `"name":"${name}__echo","arguments":{"n":${numbers},"__proto__":{"a":1},"verbatim":${verbatim}}`;
      const { text } = await client.request("tools/call", members, { id: "9007199254740993" });
      expect(text).toContain('"id":9007199254740993,');
      expect(text).toContain(`"structuredContent":{"n":${numbers}}`);
      expect(lastCall().text).toContain(`"arguments":{"n":${numbers},"__proto__":{"a":1},`);
    });

    test("sends an argument of 150 kB", async () => {
      const args = { text: "é🙂".repeat(25_000) };
      const { content } = (await client.call(`${name}__echo`, args)).body.result;
      expect(JSON.parse(content[0].text).args).toEqual(args);
    });
  });

  // Between them, the fronts try each upstream transport.
  const { name } = UPSTREAMS[(FRONTS.indexOf(way) + ERAS.indexOf(way.era)) % UPSTREAMS.length];
  test(`gets a result of 12 MB from the server "${name}"`, async () => {
    const { content } = (await client.call(`${name}__large`, { bytes: 12_000_000 })).body.result;
    expect(content[0].text.length).toBe(12_000_000);
  });
});

test.each(ERAS)("a %s client's own _meta and unknown parameters reach the server", async (era) => {
  const client = await wireClient(era, gateway.url("all"));
  const extras = { _meta: { "vendor/key": [1] }, fieldOfTomorrow: true };
  for (const { name } of UPSTREAMS) {
    await client.request("tools/call", { name: `${name}__echo`, ...extras });
    expect(servers[name].heard("tools/call").at(-1).message.params).toMatchObject({ name: "echo", ...extras });
  }
});

test("a cacheScope is always private, and the code for a missing resource follows the client's era", async () => {
  const client = await wireClient("modern", gateway.url("all"));
  expect((await client.request("resources/read", { uri: "new://note" })).result.cacheScope).toBe("private");
  const error = { code: -32002, message: "Gone", data: { uri: "old://x" } };
  expect((await client.call("old__reply", { error })).error).toEqual({ ...error, code: -32602 });
  expect((await (await wireClient("legacy", gateway.url("all"))).call("old__reply", { error })).error).toEqual(error);
});
