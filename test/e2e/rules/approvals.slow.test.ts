import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { scratchFolder } from "../../support/cleanup.ts";
import { connect, ERAS, textOf } from "../../support/clients.ts";
import { runCli, spawnCli, startGateway, tokenEntry, writePolicy } from "../../support/gateway.ts";
import { httpMock } from "../../support/http-mock.ts";
import { plainServer } from "../../support/plain-server.ts";
import { hasRedis } from "../../support/redis.ts";
import { wireClient } from "../../support/wire.ts";
import { reload } from "../team/reloading.ts";
import { aRedis, heardWith, startReplicas } from "../team/replicas.ts";
import { auth, cardFor, cardsOf, decide } from "./approvals.ts";

const BY_OPS = { tools: ["deploy/echo", "deploy/elicit"], action: "approve", approvers: ["ops", "analyst"] };
const WAITS = /waits as [0-9a-f]{16} for approval/;

let server;
beforeAll(async () => {
  server = await plainServer({ era: "modern", transport: "http" });
});

const runs = (tag) => heardWith(server, tag).length;

function policyOf(approvals, { callRules = [BY_OPS], ...rest } = {}) {
  const customModes = [
    { slug: "work", callRules },
    { slug: "other", callRules },
    { slug: "admins", callRules: [{ tools: ["*/*"], action: "approve" }] },
    { slug: "both", callRules: [BY_OPS, { ...BY_OPS, approvers: ["security"] }] },
  ];
  return {
    mcpServers: { deploy: server.entry },
    customModes,
    auth,
    approvals,
    limits: { listWaitSeconds: 30 },
    ...rest,
  };
}

async function call(gateway, tag, { caller = "analyst", mode = "work", more } = {}) {
  const client = await wireClient("modern", gateway.url(mode), { token: `${caller}-token` });
  return textOf((await client.call("deploy__echo", { tag, ...more })).result);
}

const apply = (gateway, policy) => reload(gateway, () => writePolicy(gateway.folder, policy));

describe("a call that does not wait", () => {
  let gateway;
  const posted = [];
  const approvals = (...args) => runCli(["approvals", ...args], { cwd: gateway.folder });

  beforeAll(async () => {
    const chat = await httpMock(({ body }, response) => {
      posted.push(JSON.parse(body));
      response.end();
    });
    gateway = await startGateway(policyOf({ waitSeconds: 0, webhook: "${HOOK}" }), { env: { HOOK: chat.base } });
  });

  test("runs once when it is made again, and not with another argument, caller or mode", async () => {
    expect(await call(gateway, "once", { more: { a: 1, b: 2 } })).toMatch(WAITS);
    const card = await cardFor(gateway, "ops", "once");
    expect(card).toMatchObject({ caller: "analyst", server: "deploy", tool: "echo", mayDecide: true });
    expect(card.rule).toMatch(/^modegate.yaml:\d+$/);
    expect(await decide(gateway, "ops", card)).toBe(200);
    for (const change of [{ more: { a: 1, b: 3 } }, { caller: "developer" }, { mode: "other" }]) {
      expect(await call(gateway, "once", { more: { a: 1, b: 2 }, ...change })).toMatch(WAITS);
    }
    expect(runs("once")).toBe(0);
    await call(gateway, "once", { more: { b: 2, a: 1 } });
    expect(await call(gateway, "once", { more: { a: 1, b: 2 } })).toMatch(WAITS);
    expect(await decide(gateway, "ops", card)).toBe(400);
    expect(runs("once")).toBe(1);
    const lines = () => gateway.logs().filter(({ approver }) => approver === "ops");
    const line = { caller: "analyst", decision: "allow", rule: card.rule };
    await expect.poll(lines).toMatchObject(["modegate/approval", "tools/call"].map((method) => ({ ...line, method })));
  });

  test("is approved neither by its caller, though named or an admin, nor by anyone whom the rule does not name", async () => {
    await call(gateway, "own");
    await call(gateway, "own admin", { caller: "admin", mode: "admins" });
    const [named, admins] = [await cardFor(gateway, "analyst", "own"), await cardFor(gateway, "admin", "own admin")];
    expect([named.mayDecide, admins.mayDecide]).toEqual([false, false]);
    for (const name of ["analyst", "security", "admin"]) expect(await decide(gateway, name, named)).toBe(403);
    for (const name of ["admin", "ops"]) expect(await decide(gateway, name, admins)).toBe(403);
    expect(await cardsOf(gateway, "security")).toEqual([]);
    expect(await cardsOf(gateway, "admin", "console")).toContainEqual(named);
    await call(gateway, "own");
    await call(gateway, "own admin", { caller: "admin", mode: "admins" });
    expect(runs("own") + runs("own admin")).toBe(0);
  });

  test("is for any admin where the rule names nobody, and for someone of each rule where two match", async () => {
    for (const [mode, deciders] of Object.entries({ admins: ["admin"], both: ["ops", "security"] })) {
      for (const decider of deciders) {
        expect(await call(gateway, mode, { mode })).toMatch(WAITS);
        expect(await decide(gateway, decider, await cardFor(gateway, decider, mode))).toBe(200);
      }
      await call(gateway, mode, { mode });
      expect(runs(mode)).toBe(1);
    }
  });

  test("is announced to the webhook once, with a link and no argument", async () => {
    await Promise.all([1, 2, 3].map(() => call(gateway, "hunter2")));
    await call(gateway, "after");
    const [{ id }, last] = [await cardFor(gateway, "ops", "hunter2"), await cardFor(gateway, "ops", "after")];
    const about = (id) => posted.filter(({ text }) => text.includes(id));
    await expect.poll(() => about(last.id)).toHaveLength(1);
    expect(about(id)).toEqual([{ text: expect.stringMatching(`analyst.*deploy/echo.*${gateway.base}/me`) }]);
    expect(JSON.stringify(posted)).not.toContain("hunter2");
  });

  test("is listed, allowed and denied by the commands, which print no hidden character", async () => {
    const more = { text: "\u001b[2J\u202e\u0085" };
    for (const tag of ["allowed", "denied"]) await call(gateway, tag, { more });
    const [json, text] = await Promise.all([approvals("list", "--json"), approvals("list")]);
    const idOf = (tag) => JSON.parse(json.stdout).find((card) => card.arguments.tag === tag).id;
    for (const { stdout } of [json, text]) expect(stdout).toContain("\\u001b[2J\\u202e\\u0085");
    expect(text.stdout).toContain(`${idOf("allowed")}  deploy/echo`);
    const ends = await Promise.all([approvals("allow", idOf("allowed")), approvals("deny", idOf("denied"))]);
    expect(ends.map(({ code }) => code)).toEqual([0, 0]);
    expect(await approvals("allow", idOf("denied"))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("No call"),
    });
    await call(gateway, "allowed", { more });
    expect(await call(gateway, "denied", { more })).toContain("the command line denied it");
    expect([runs("allowed"), runs("denied")]).toEqual([1, 0]);
  });

  test("loses its approval when its approver is revoked, and its place when its caller is", async () => {
    await call(gateway, "revoked", { caller: "developer", mode: "both" });
    await decide(gateway, "security", await cardFor(gateway, "security", "revoked"));
    await call(gateway, "leaver", { caller: "admin" });
    const tags = async () => (await cardsOf(gateway, "ops")).map((card) => JSON.parse(card.arguments).tag);
    expect(await tags()).toEqual(expect.arrayContaining(["revoked", "leaver"]));
    await Promise.all(
      ["security", "admin"].map((name) => runCli(["callers", "revoke", name], { cwd: gateway.folder })),
    );
    await expect.poll(async () => (await tags()).filter((tag) => tag === "revoked" || tag === "leaver")).toEqual([]);
    expect(await tags()).not.toEqual([]);
  });

  test("goes on through its server's question with no second approval, but a round cannot be sent twice", async () => {
    const options = { token: "analyst-token", capabilities: { elicitation: {} } };
    const client = await wireClient("modern", gateway.url("work"), options);
    const send = async (more) =>
      (await client.request("tools/call", { name: "deploy__elicit", arguments: { tag: "rounds" }, ...more })).result;
    await send();
    await decide(gateway, "ops", await cardFor(gateway, "ops", "rounds"));
    const { requestState, inputRequests } = await send();
    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "accept" } };
    const results = await Promise.all([1, 2, 3].map(() => send({ requestState, inputResponses })));
    expect(results.filter(({ isError }) => !isError)).toHaveLength(1);
    expect(runs("rounds")).toBe(2);
  });
});

test("a waiting approval outlives a restart, expires, and counts towards its caller's limit", async () => {
  const policy = policyOf({ waitSeconds: 0, waitingPerCaller: 2 });
  const first = await startGateway(policy);
  await call(first, "restart");
  await first.stop("SIGKILL");
  const gateway = await startGateway(policy, { folder: first.folder });
  await decide(gateway, "ops", await cardFor(gateway, "ops", "restart"));
  await call(gateway, "restart");
  expect(runs("restart")).toBe(1);

  const texts = await Promise.all([1, 2, 3, 4, 5].map((tag) => call(gateway, tag, { caller: "developer" })));
  expect(texts.filter((text) => text.includes("approvals.waitingPerCaller"))).toHaveLength(3);

  await apply(gateway, policyOf({ waitSeconds: 0, expiresSeconds: 3 }));
  await call(gateway, "expired");
  const card = await cardFor(gateway, "ops", "expired");
  expect(await decide(gateway, "ops", card)).toBe(200);
  await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(card.expires));
  expect(await call(gateway, "expired")).toMatch(WAITS);
  expect(runs("expired")).toBe(0);
});

test("a yes counts only while its approver could still give it", async () => {
  const withTokens = (...tokens) =>
    policyOf({ waitSeconds: 0 }, { auth: { tokens: [tokenEntry("analyst"), ...tokens] } });
  const admins = ["demoted", "removed", "rotated"];
  const gateway = await startGateway(withTokens(...admins.map((name) => tokenEntry(name, { admin: true }))));
  for (const name of admins) {
    await call(gateway, name, { mode: "admins" });
    expect(await decide(gateway, name, await cardFor(gateway, name, name))).toBe(200);
  }
  await apply(gateway, withTokens(tokenEntry("demoted"), tokenEntry("new", { name: "rotated", admin: true })));
  for (const name of ["demoted", "removed"]) {
    expect(await call(gateway, name, { mode: "admins" })).toContain(`the yes of ${name} no longer counts`);
    expect(await call(gateway, name, { mode: "admins" })).toMatch(WAITS);
  }
  await call(gateway, "rotated", { mode: "admins" });
  expect(admins.map(runs)).toEqual([0, 0, 1]);
});

test("a waiting call's arguments are sealed, and only their card needs the key", async () => {
  const state = { MODEGATE_STATE_DIR: scratchFolder() };
  const env = { ...state, MODEGATE_SECRET: "0123456789abcdef".repeat(4) };
  const gateway = await startGateway(policyOf({ waitSeconds: 0 }), { env });
  const approvals = (env, ...args) => runCli(["approvals", ...args], { cwd: gateway.folder, env });
  await call(gateway, "sealed hunter2");
  const { id } = await cardFor(gateway, "ops", "sealed hunter2");
  const files = readdirSync(state.MODEGATE_STATE_DIR, { withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = files.map(({ name }) => readFileSync(join(state.MODEGATE_STATE_DIR, name), "latin1")).join();
  expect([stored.includes(id), stored.includes("hunter2")]).toEqual([true, false]);
  expect((await approvals(env, "list")).stdout).toContain("sealed hunter2");
  expect(await approvals(state, "list")).toMatchObject({ code: 2, stderr: expect.stringContaining("MODEGATE_SECRET") });
  expect((await approvals(state, "allow", id)).code).toBe(0);
  await call(gateway, "sealed hunter2");
  expect(runs("sealed hunter2")).toBe(1);
});

describe("a call that waits", () => {
  let gateway;
  beforeAll(async () => {
    gateway = await startGateway(policyOf({}));
  });

  test.each(ERAS)("tells a real %s client why, and runs or ends as soon as it is decided", async (era) => {
    const client = await connect(era, gateway.url("work"), { token: "analyst-token" });
    for (const decision of ["allow", "deny"]) {
      const [tag, told] = [`${era} ${decision}`, []];
      const options = [undefined, { onprogress: ({ message }) => told.push(message) }].slice(era === "modern" ? 1 : 0);
      const result = client.callTool({ name: "deploy__echo", arguments: { tag } }, ...options);
      await expect.poll(() => told).toEqual([expect.stringMatching(WAITS)]);
      await decide(gateway, "ops", await cardFor(gateway, "ops", tag), decision);
      expect(textOf(await result)).toContain(decision === "allow" ? tag : "ops denied it");
      expect(runs(tag)).toBe(decision === "allow" ? 1 : 0);
    }
  });

  test("is named on standard error by modegate call, which prints the result once it is allowed", async () => {
    const args = ["call", "--url", gateway.url("work"), "deploy__echo", '{"tag": "by command"}'];
    const { output, exited } = spawnCli(args, { env: { MODEGATE_TOKEN: "analyst-token" } });
    await expect.poll(() => output.stderr).toMatch(WAITS);
    expect(output.stdout).toBe("");
    await decide(gateway, "ops", await cardFor(gateway, "ops", "by command"));
    expect(await exited).toBe(0);
    expect(output.stdout).toContain("by command");
  });

  test("is put to the policy in force before it runs", async () => {
    const results = ["denied since", "moved on"].map((tag) => call(gateway, tag));
    const cards = [await cardFor(gateway, "ops", "denied since"), await cardFor(gateway, "ops", "moved on")];
    const frozen = { tools: ["*/*"], when: 'args.tag == "denied since"', action: "deny", message: "Frozen" };
    await apply(gateway, policyOf({}, { callRules: [frozen, { ...BY_OPS, approvers: ["security"] }] }));
    for (const card of cards) await decide(gateway, "ops", card);
    expect(await results[0]).toBe("Frozen");
    await decide(gateway, "security", await cardFor(gateway, "security", "moved on"), "deny");
    expect(await results[1]).toContain("security denied it");
    expect(runs("denied since") + runs("moved on")).toBe(0);
  });

  test("does not hold up a shutdown, and is told that it did not run", async () => {
    const result = call(gateway, "shutdown", { mode: "admins" });
    await cardFor(gateway, "admin", "shutdown");
    await gateway.stop();
    expect(await result).toMatch(WAITS);
  });
});

describe.skipIf(!hasRedis)("two replicas", () => {
  let replicas;
  beforeAll(async () => {
    const callRules = [BY_OPS, { tools: ["deploy/sleep"], action: "confirm" }];
    replicas = await startReplicas(policyOf({}, { callRules, redis: { url: (await aRedis()).url } }));
  });

  test("take the answer to a form once between them", async () => {
    const options = { token: "analyst-token", capabilities: { elicitation: {} } };
    const clients = await Promise.all(replicas.map((one) => wireClient("modern", one.url("work"), options)));
    const params = { name: "deploy__sleep", arguments: { ms: 0, tag: "one form" } };
    const { requestState } = (await clients[0].request("tools/call", params)).result;
    const answered = { ...params, requestState, inputResponses: { modegate_confirm: { action: "accept" } } };
    const texts = [];
    for (const client of clients) texts.push(textOf((await client.request("tools/call", answered)).result));
    expect(texts).toEqual(["one form", expect.stringContaining("used before")]);
    expect(runs("one form")).toBe(1);
  });

  test("count the yes of an issued token that only one of them has met", async () => {
    const { stdout } = await runCli(["callers", "add", "lead", "--mode", "*", "--admin"], { cwd: replicas[0].folder });
    const headers = { authorization: `Bearer ${/mgi_[\w-]+/.exec(stdout)[0]}` };
    const result = call(replicas[0], "issued", { mode: "admins" });
    const { id } = await cardFor(replicas[1], "admin", "issued");
    await fetch(`${replicas[1].base}/me/api/approvals/${id}`, {
      method: "POST",
      headers,
      body: '{"decision":"allow"}',
    });
    expect(await result).toContain('"tag":"issued"');
  });

  test("run one of twenty identical calls that race for one approval", async () => {
    const alone = call(replicas[0], "across");
    await decide(replicas[1], "ops", await cardFor(replicas[1], "ops", "across"));
    expect(await alone).toContain('"tag":"across"');

    const clients = await Promise.all(
      replicas.map((one) => wireClient("modern", one.url("work"), { token: "analyst-token" })),
    );
    const params = { name: "deploy__echo", arguments: { tag: "race" }, _meta: { progressToken: 1 } };
    // A response begins with the news that its call waits.
    const responses = await Promise.all(
      [...Array(20).keys()].map((index) => clients[index % 2].send("tools/call", params)),
    );
    expect(await cardsOf(replicas[0], "ops")).toHaveLength(1);
    await decide(replicas[0], "ops", await cardFor(replicas[0], "ops", "race"));
    const texts = await Promise.all(responses.map((response) => response.text()));
    expect(texts.filter((text) => text.includes("an identical call has used"))).toHaveLength(19);
    expect(runs("race")).toBe(1);
  });
});

test("under stdio a command decides, and where nothing can be stored the call is refused with the remedy", async () => {
  const folder = scratchFolder();
  const config = ["--config", writePolicy(folder, policyOf({ waitSeconds: 0 }))];
  const start = (state) => connect("modern", [...config, "--mode", "work"], { env: { MODEGATE_STATE_DIR: state } });
  writeFileSync(join(folder, "file"), "");
  const [client, stateless] = await Promise.all([start(join(folder, "state")), start(join(folder, "file/state"))]);
  const call = async (one) => textOf(await one.callTool({ name: "deploy__echo", arguments: { tag: "stdio" } }));
  expect(await call(stateless)).toContain("MODEGATE_STATE_DIR");
  const [id] = /[0-9a-f]{16}(?=.*modegate approvals)/.exec(await call(client));
  expect(runs("stdio")).toBe(0);
  await runCli(["approvals", "allow", id, ...config], { env: { MODEGATE_STATE_DIR: join(folder, "state") } });
  await call(client);
  expect(runs("stdio")).toBe(1);
});
