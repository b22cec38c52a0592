import { beforeAll, describe, expect, test } from "vitest";
import { scratchFolder } from "../../support/cleanup.ts";
import { connect, ERAS, textOf } from "../../support/clients.ts";
import { FRONTS, textClient, workHeardBy } from "../../support/fronts.ts";
import { startGateway, tokenEntry } from "../../support/gateway.ts";
import { plainServer } from "../../support/plain-server.ts";
import { wireClient } from "../../support/wire.ts";

// So slow that nothing comes back while the tests run.
const NO_REFILL = 0.001;
const BURST = 4;
const callers = Array.from({ length: 40 }, (_, index) => `caller${index}`);
const root = scratchFolder();

let gateway;
let old;

const freshToken = () => `${callers.pop()}-token`;
const freshClient = (era, options) => wireClient(era, gateway.url("all"), { token: freshToken(), ...options });
const isLimited = ({ result }) => result.isError === true && textOf(result).includes("Rate limit");

/** Spends what is left of a caller's bucket. */
async function tokensLeft(client) {
  let count = 0;
  while (!isLimited(await client.call("old__echo"))) count++;
  return count;
}

beforeAll(async () => {
  old = await plainServer({ name: "old" });
  gateway = await startGateway({
    server: { sse: true },
    limits: { listWaitSeconds: 50 },
    auth: { tokens: callers.map((name) => tokenEntry(name)) },
    rateLimit: {
      requestsPerSecond: NO_REFILL,
      burstSize: BURST,
      perOperation: {
        "old/re*": { cost: 3 },
        "old/recall": { cost: 2 },
        "old/remember": { cost: 1, perItem: "items" },
        "old/large": { cost: 1, requestsPerSecond: NO_REFILL, burstSize: 1 },
      },
    },
    mcpServers: { old: old.entry, new: (await plainServer({ era: "modern", transport: "http" })).entry },
    customModes: [
      { slug: "all", roots: [root] },
      { slug: "search", roots: [root], toolSearch: true },
    ],
  });
});

test.each(FRONTS)("a $era client on $front pays for calls, not lists, and is told the wait", async (way) => {
  const client = await textClient(gateway, way, "all", { token: freshToken() });
  const charged = [
    ["tools/call", { name: "old__echo" }],
    ["prompts/get", { name: "old__greet" }],
    ["resources/read", { uri: "old://note" }],
    ["completion/complete", { ref: { type: "ref/prompt", name: "old__greet" }, argument: { name: "a", value: "" } }],
  ];
  for (const request of charged) {
    await client.request("tools/list");
    expect((await client.request(...request)).text).not.toContain("Rate limit");
  }
  const before = workHeardBy(old).length;
  for (const [method, params] of charged) {
    const { status, headers, body } = await client.request(method, params, { id: '"mine"' });
    const waitMs = body.result?._meta["modegate/retryAfterMs"] ?? body.error.data.retryAfterMs;
    expect(body.id).toBe("mine");
    expect(waitMs).toSatisfy((ms) => ms > 0 && ms <= 1000 / NO_REFILL);
    if (method === "tools/call") expect(textOf(body.result)).toMatch(/\*\*Rate limit.*Wait [\d.]+ s/);
    else expect(body.error.code).toBe(429);
    if (way.front === "http") {
      expect([status, headers.get("retry-after")]).toEqual([200, `${Math.ceil(waitMs / 1000)}`]);
    }
  }
  expect(workHeardBy(old)).toHaveLength(before);
  expect((await client.request(way.era === "legacy" ? "ping" : "tools/list")).body.result).toBeDefined();
});

test("a batch is charged entry by entry", async () => {
  const client = await textClient(gateway, FRONTS[0], "all", { token: freshToken() });
  const entry = (_, id) => ({ jsonrpc: "2.0", id, method: "tools/call", params: { name: "old__echo" } });
  const { body, headers } = await client.send(JSON.stringify(Array.from({ length: 10 }, entry)));
  expect(body.filter(isLimited)).toHaveLength(10 - BURST);
  expect(headers.has("retry-after")).toBe(true);
});

test("a caller has one bucket across sessions, eras, modes and call_tool", async () => {
  const token = freshToken();
  await (await wireClient("legacy", gateway.url("all"), { token })).call("old__echo");
  await (await wireClient("modern", gateway.url("search"), { token })).call("call_tool", { name: "old__echo" });
  expect(await tokensLeft(await wireClient("legacy", gateway.url("all"), { token }))).toBe(BURST - 2);
});

describe.each(ERAS)("a %s client", (era) => {
  test.each([
    { what: "the last cost that matches", calls: [["recall"]], left: 2 },
    { what: "a cost for each item", calls: [["remember", { items: [1, 2, 3] }]], left: 1 },
    { what: "nothing for a call that a further bucket refuses", calls: [["large"], ["large"]], left: 3 },
    { what: "nothing for a denied call", calls: [["absent"], ["echo", { path: `${root}/..` }]], left: 4 },
  ])("pays $what", async ({ calls, left }) => {
    const client = await freshClient(era);
    for (const [tool, args] of calls) await client.call(`old__${tool}`, args);
    expect(await tokensLeft(client)).toBe(left);
  });

  test("may run one call that costs more than the burst, and is then in debt", async () => {
    const client = await freshClient(era);
    expect(isLimited(await client.call("old__remember", { items: Array(10).fill(0) }))).toBe(false);
    const { result } = await client.call("old__echo");
    expect(result._meta["modegate/retryAfterMs"]).toBeGreaterThan(6000 / NO_REFILL);
  });

  test("pays once for a call of several rounds, and stays connected at the limit", async () => {
    const client = await connect(era, gateway.url("all"), {
      token: freshToken(),
      elicit: () => ({ action: "decline" }),
      roots: () => ({ roots: [] }),
    });
    const texts = [];
    for (const server of ["old", "new", "old", "new", "old"]) {
      texts.push(textOf(await client.callTool({ name: `${server}__elicit`, arguments: { path: root } })));
    }
    expect(texts).toEqual([...Array(BURST).fill('{"action":"decline"}'), expect.stringContaining("Rate limit")]);
    expect((await client.listTools()).tools).not.toEqual([]);
  });
});

test("a ticket makes one later round free, and is charged when used again", async () => {
  const client = await freshClient("modern", { capabilities: { elicitation: {} } });
  const { requestState } = (await client.call("new__elicit")).result;
  const retry = { name: "new__elicit", requestState, inputResponses: { answer: { action: "decline" } } };
  for (let use = 0; use < 3; use++) await client.request("tools/call", retry);
  expect(await tokensLeft(client)).toBe(BURST - 3);
});

test("the global bucket holds all callers together, and a bucket refills", async () => {
  const own = await startGateway({
    auth: { tokens: [tokenEntry("ann"), tokenEntry("bob")] },
    rateLimit: { requestsPerSecond: 20, burstSize: 1, global: { requestsPerSecond: NO_REFILL, burstSize: 3 } },
    mcpServers: { old: old.entry },
  });
  const [ann, bob] = await Promise.all(
    ["ann", "bob"].map((name) => wireClient("modern", own.url(), { token: `${name}-token` })),
  );
  for (let call = 0; call < 3; call++) {
    await expect.poll(async () => isLimited(await ann.call("old__echo"))).toBe(false);
  }
  expect(isLimited(await bob.call("old__echo"))).toBe(true);
});
