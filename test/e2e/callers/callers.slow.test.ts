import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { AUDIENCE, anIssuer } from "../../policies/callers/issuer.ts";
import { scratchFolder } from "../../support/cleanup.ts";
import { connect, ERAS, toolNames } from "../../support/clients.ts";
import { as, beginCall, callsHeard, jsonOf, listen, plainServers, wasCancelled } from "../../support/conversation.ts";
import { readiness, runCli, startGateway, tokenEntry, writePolicy } from "../../support/gateway.ts";
import { plainServer } from "../../support/plain-server.ts";
import { hasRedis } from "../../support/redis.ts";
import { wireClient } from "../../support/wire.ts";
import { reload } from "../team/reloading.ts";
import { aRedis } from "../team/replicas.ts";

const NOTE_STATE_USE = new URL("../../fixtures/note-state-use.mjs", import.meta.url).href;
const WITHIN_TWO_SECONDS = { timeout: 2000 };

const smallPolicy = (name) => ({
  mcpServers: { s: { command: "unused", disabled: true } },
  customModes: [{ slug: "ask" }],
  auth: { tokens: [tokenEntry(name)] },
});

async function statusOf(token, gateway, slug = "ask") {
  return (await (await wireClient("modern", gateway.url(slug), { token })).request("tools/list")).status;
}

/** Two gateways of one policy, and the `callers` command in their folder. */
async function startTeam(rest) {
  const { mcpServers, servers } = await plainServers({ s: {} });
  const tokens = [tokenEntry("stayer"), tokenEntry("typo"), ...ERAS.map((era) => tokenEntry(`leaver-${era}`))];
  const policy = {
    mcpServers,
    customModes: [{ slug: "ask" }, { slug: "code" }],
    auth: { tokens },
    audit: { file: "audit.jsonl" },
    limits: { listWaitSeconds: 30 },
    ...rest,
  };
  const folder = scratchFolder();
  writePolicy(folder, policy);
  const replicas = await Promise.all([0, 1].map(() => startGateway(undefined, { folder })));
  const callers = (...args) => runCli(["callers", ...args], { cwd: folder });
  return {
    policy,
    folder,
    replicas,
    callers,
    server: servers.s,
    issue: async (name, ...args) => (await callers("add", name, "--mode", "ask", ...args)).stdout.trim(),
    statuses: (token) => Promise.all(replicas.map((replica) => statusOf(token, replica))),
    audit: () => readFileSync(join(folder, "audit.jsonl"), "utf8"),
  };
}

describe.each(hasRedis ? ["a state folder", "Redis"] : ["a state folder"])("two gateways that share %s", (store) => {
  let team;
  let redis;
  beforeAll(async () => {
    redis = store === "Redis" ? await aRedis() : undefined;
    team = await startTeam(redis ? { redis: { url: redis.url } } : { state: { directory: "state" } });
  });

  async function stored() {
    if (redis) return JSON.stringify(await redis.call("MGET", ...(await redis.call("KEYS", "*record*"))));
    const folder = join(team.folder, "state");
    return readdirSync(folder)
      .map((name) => readFileSync(join(folder, name), "latin1"))
      .join();
  }

  test("take an issued token at once, for its modes alone, and keep it nowhere in the clear", async () => {
    const { stdout, stderr } = await team.callers("add", "analyst", "--mode", "ask", "--expires", "90d");
    expect(stdout).toMatch(/^mgi_[\w-]{43}\n$/);
    const token = stdout.trim();
    for (const [index, era] of ERAS.entries()) {
      expect(await toolNames(await connect(era, team.replicas[index].url(), { token }))).toContain("s__hold");
    }
    expect(await statusOf(token, team.replicas[0], "code")).toBe(403);
    expect(await team.statuses(`mgi_${"A".repeat(43)}`)).toEqual([401, 401]);

    const listed = async () => JSON.parse((await team.callers("list", "--json")).stdout);
    const row = { name: "analyst", source: "issued", modes: ["ask"], admin: false, accounts: [], revoked: false };
    await expect.poll(listed).toContainEqual({ ...row, expires: expect.any(String), lastUsed: expect.any(String) });
    expect((await team.callers("list")).stdout).toMatch(/^stayer +policy +\* +never +never +- +active$/m);
    expect(team.audit()).toMatch(/"caller":"analyst",[^\n]*"method":"modegate\/issue"/);
    const kept = [await stored(), team.audit(), stderr, ...team.replicas.map(({ output }) => output.stderr)].join();
    expect(await stored()).toContain("analyst");
    expect(kept).not.toContain(token.slice(4));
  });

  test.each(ERAS)("end a revoked %s caller's streams, call and process within 2 s, and no other's", async (era) => {
    const { replicas, server } = team;
    const name = `leaver-${era}`;
    const clients = await Promise.all(replicas.map((replica) => wireClient(era, replica.url("ask"), as(name))));
    const streams = await Promise.all(clients.map((client, index) => listen(client, replicas[index].url("ask"))));
    const { pid } = jsonOf(await clients[0].call("s__whoami"));
    const call = beginCall(clients[1], "s__hold", { tag: name });
    await expect.poll(() => callsHeard(server, name)).toHaveLength(1);
    const ended = [];
    for (const { ended: end } of [...streams, call]) end.then((how) => ended.push(how));

    expect(await team.callers("revoke", name)).toMatchObject({ code: 0, stdout: expect.stringContaining("Revoked") });
    const seen = async () => [ended.length, await team.statuses(`${name}-token`)];
    await expect.poll(seen, WITHIN_TWO_SECONDS).toEqual([3, [401, 401]]);
    expect((await call.reply()).error.message).toContain("revoked");
    await expect.poll(() => [wasCancelled(server, name), server.livePids().includes(pid)]).toEqual([true, false]);
    expect(await team.statuses("stayer-token")).toEqual([200, 200]);
    const methods = () =>
      team
        .audit()
        .match(new RegExp(`(?<="${name}".*"modegate/)\\w+`, "g"))
        .sort();
    await expect.poll(methods).toEqual(["revoke", "revoked", "revoked"]);
  });

  test("let a restored caller back in, but not its issued token", async () => {
    const token = await team.issue("returner");
    expect(await team.statuses(token)).toEqual([200, 200]);
    await team.callers("revoke", "returner");
    await expect.poll(() => team.statuses(token), WITHIN_TWO_SECONDS).toEqual([401, 401]);
    await team.callers("restore", "returner");
    const next = await team.issue("returner");
    await expect.poll(() => team.statuses(next), WITHIN_TWO_SECONDS).toEqual([200, 200]);
    expect(await team.statuses(token)).toEqual([401, 401]);
  });

  test("hear of a revocation while the policy file does not parse, and remember it at their next start", async () => {
    const file = join(team.folder, "modegate.yaml");
    writeFileSync(file, readFileSync(file, "utf8").replace("customModes:", 'customModes: [{"'));
    await expect.poll(() => team.replicas[0].output.stderr).toContain("the reload failed");
    expect(await team.callers("revoke", "typo")).toMatchObject({ code: 0 });
    await expect.poll(() => team.statuses("typo-token"), WITHIN_TWO_SECONDS).toEqual([401, 401]);
    const later = await startGateway(team.policy, { folder: team.folder });
    expect([await statusOf("typo-token", later), await statusOf("stayer-token", later)]).toEqual([401, 200]);
  });

  test("know who is revoked, and hear of more, from the reload that adds auth", async () => {
    const { auth, state, ...open } = team.policy;
    const shared = { ...open, state: state && { directory: join(team.folder, state.directory) } };
    const gateway = await startGateway(shared);
    const anonymous = await listen(await wireClient("modern", gateway.url("ask")), gateway.url("ask"));
    const token = await team.issue("newcomer");
    await reload(gateway, () => writePolicy(gateway.folder, { ...shared, auth }));
    const statuses = () => Promise.all(["typo-token", "stayer-token", token].map((it) => statusOf(it, gateway)));
    expect(await statuses()).toEqual([401, 200, 200]);
    await anonymous.ended;
    await team.callers("revoke", "newcomer");
    await expect.poll(statuses, WITHIN_TWO_SECONDS).toEqual([401, 200, 401]);
    await gateway.stop();
  });

  test.runIf(store === "Redis").each([
    ["deny", [503, 503, 503]],
    ["local", [200, 200, 200]],
  ])(
    "follow onFailure: %s if they start during an outage, until they know who is revoked",
    async (onFailure, meanwhile) => {
      redis.pause();
      const gateway = await startGateway({ ...team.policy, redis: { ...team.policy.redis, onFailure } });
      const seen = () =>
        Promise.all([statusOf("typo-token", gateway), statusOf("stayer-token", gateway), readiness(gateway)]);
      expect(await seen().finally(redis.resume)).toEqual(meanwhile);
      await expect.poll(seen).toEqual([401, 200, 200]);
      await gateway.stop();
      await expect.poll(() => team.statuses(`mgi_${"B".repeat(43)}`)).toEqual([401, 401]);
    },
  );

  test.runIf(store === "Redis")("hold what they know while Redis is down, and answer 503 for the rest", async () => {
    const [used, unused] = await Promise.all([team.issue("used"), team.issue("unused")]);
    expect(await team.statuses(used)).toEqual([200, 200]);
    await redis.kill();
    const [replica] = team.replicas;
    const statuses = () => Promise.all([used, unused, "typo-token", "stayer-token"].map((it) => statusOf(it, replica)));
    await expect.poll(statuses).toEqual([200, 503, 401, 200]);
    expect(await team.callers("revoke", "used")).toMatchObject({ code: 2, stderr: expect.stringContaining("Redis") });

    const strict = await startGateway({ ...team.policy, redis: { url: redis.url, onFailure: "deny" } });
    expect(await statusOf("typo-token", strict)).toBe(503);
  });
});

test("with a state folder that cannot be written, the policy's tokens work and the commands name the remedy", async () => {
  const env = { MODEGATE_STATE_DIR: join(scratchFolder({ file: "" }), "file", "state") };
  const gateway = await startGateway(smallPolicy("ci"), { env });
  expect(await statusOf("ci-token", gateway)).toBe(200);
  for (const command of ["callers add analyst --mode ask", "callers revoke ci"]) {
    const refusal = { code: 2, stdout: "", stderr: expect.stringMatching(/cannot be written.*MODEGATE_STATE_DIR/) };
    expect(await runCli(command.split(" "), { cwd: gateway.folder, env })).toMatchObject(refusal);
  }
  expect(await gateway.stop()).toBe(0);
});

test("a revoked caller of auth.oidc gets 401, and the call that waited for its answer is given up", async () => {
  const issuer = await anIssuer();
  const server = await plainServer({ era: "legacy", tools: ["elicit"] });
  const oidc = { issuer: issuer.url, audience: AUDIENCE, grants: [{ claim: "scope", value: "mcp", modes: ["*"] }] };
  const gateway = await startGateway({
    mcpServers: { s: server.entry },
    auth: { oidc },
    limits: { listWaitSeconds: 30 },
  });
  const headers = { authorization: await issuer.bearer({ sub: "leaver" }) };
  const client = await wireClient("modern", gateway.url(), { headers, capabilities: { elicitation: {} } });
  expect((await client.call("s__elicit")).result.resultType).toBe("input_required");
  const [{ pid }] = server.heard("tools/call");
  await runCli(["callers", "revoke", "oidc:leaver"], { cwd: gateway.folder });
  await expect.poll(async () => (await client.request("tools/list")).status, WITHIN_TWO_SECONDS).toBe(401);
  await expect.poll(server.livePids).not.toContain(pid);
});

test("revoke and token warn of a name that is probably a slip", async () => {
  const cwd = scratchFolder();
  writePolicy(cwd, smallPolicy("analyst"));
  expect((await runCli(["callers", "revoke", "analist"], { cwd })).stderr).toContain("did you mean analyst?");
  const { code, stderr } = await runCli(["token", "ci", "--mode", "ask", "--mode", "aks"], { cwd });
  expect([code, stderr]).toEqual([0, "Warning: modegate.yaml has no mode aks; did you mean ask?\n"]);
});

test("revoke warns when it has to make the store, which a gateway elsewhere would not read", async () => {
  const cwd = scratchFolder();
  writePolicy(cwd, smallPolicy("analyst"));
  const revoke = async () => (await runCli(["callers", "revoke", "analyst"], { cwd })).stderr;
  expect(await revoke()).toContain("That file is new");
  expect(await revoke()).not.toContain("That file is new");
});

test("auth with no token in it passes a strict check, and explain knows of an expiry", async () => {
  const cwd = scratchFolder();
  const { mcpServers } = await plainServers({ s: {} });
  writePolicy(cwd, { mcpServers, auth: {} });
  expect(await runCli(["check", "--offline", "--strict"], { cwd })).toMatchObject({ code: 0 });
  writePolicy(cwd, { mcpServers, auth: { tokens: [tokenEntry("ci", { expires: "2020-01-31" })] } });
  const denial = { code: 1, stdout: expect.stringContaining("the token of ci has expired") };
  expect(await runCli(["explain", "--caller", "ci", "s/hold"], { cwd })).toMatchObject(denial);
});

test("a gateway that has no auth neither polls the state nor loads SQLite, until @current is used", async () => {
  const folder = scratchFolder();
  const { mcpServers } = await plainServers({ s: {} });
  const file = writePolicy(folder, { mcpServers, customModes: [{ slug: "ask" }], limits: { listWaitSeconds: 30 } });
  const noting = (name) => ({ NODE_OPTIONS: `--import ${NOTE_STATE_USE}`, STATE_USE: join(folder, name) });
  const noted = (name) => JSON.parse(readFileSync(join(folder, name), "utf8"));

  const overStdio = await connect("legacy", ["--config", file], { env: { ...process.env, ...noting("stdio") } });
  await overStdio.callTool({ name: "s__whoami" });
  await overStdio.close();
  await expect.poll(() => noted("stdio")).toEqual({ polls: false, loadsSqlite: false });

  for (const [slug, isUsed] of Object.entries({ ask: false, "@current": true })) {
    const gateway = await startGateway(undefined, { folder, env: noting(slug) });
    const client = await connect("modern", gateway.url(slug));
    await client.callTool({ name: "s__whoami" });
    if (isUsed) await client.getPrompt({ name: "mode", arguments: { slug: "ask" } });
    await gateway.stop();
    expect(noted(slug)).toEqual({ polls: isUsed, loadsSqlite: isUsed });
  }
});
