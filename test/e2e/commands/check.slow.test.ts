import { existsSync, readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { connect } from "../../support/clients.ts";
import { runCli, spawnCli, startGateway, tokenEntry } from "../../support/gateway.ts";
import { isRunning, plainServer } from "../../support/plain-server.ts";
import { changingServer, policyFolder, readOnly, tool, withPaths } from "./policy-folder.ts";

const outcomes = ({ tests }) => tests.map(({ result }) => result);
const silentServer = (pidFile) => ({ command: "sh", args: ["-c", `echo $$ > ${pidFile}; exec sleep 600`] });

describe("a sound policy", () => {
  let files;
  let notes;
  let policy;
  let here;
  let report;

  beforeAll(async () => {
    files = await plainServer({
      tools: [tool("read", { ...readOnly, ...withPaths("path", "content") }), tool("write", withPaths("file")), "ping"],
    });
    notes = await changingServer([tool("add"), tool("summarise", { needs: "sampling" })]);
    policy = {
      mcpServers: {
        files: { ...files.entry, disabledTools: ["gone"] },
        notes: { ...notes.entry, includeTools: ["add", "summarise", "sum*"] },
        off: { command: "nothing", disabled: true },
      },
      customModes: [
        { slug: "all", maxTools: 3 },
        { slug: "look", allowedMcpServers: ["files"], readOnly: true, roots: ["/srv/docs"] },
        { slug: "picky", allowedTools: ["files/raed", "notes/*"], deniedTools: ["notes/summarise", "notes/drop_*"] },
        { slug: "chat", groups: ["read"] },
      ],
      tests: [
        { mode: "look", call: "files/read", arguments: { path: "/srv/docs/a" }, expect: "allow" },
        { mode: "look", call: "files/write", expect: "deny" },
        { mode: "look", call: "files/read", arguments: { path: "/etc/passwd" }, expect: "deny" },
        { mode: "look", call: "notes/summarise", expect: "deny" },
        { mode: "all", call: "notes/summarise", expect: "allow" },
      ],
    };
    here = policyFolder(policy);
    report = await here.json("check");
  });

  test("passes its tests, calls no tool and leaves no server running", () => {
    expect(report).toMatchObject({ code: 0, ok: true });
    expect(outcomes(report)).toEqual(Array(5).fill("passed"));
    expect([...files.heard("tools/call"), ...notes.heard("tools/call")]).toEqual([]);
    expect(files.pids()).not.toEqual([]);
    expect([...files.livePids(), ...notes.livePids()]).toEqual([]);
  });

  test("gets the tool counts and sizes that its clients then get", async () => {
    const gateway = await startGateway(policy);
    for (const { slug, tools, tokens } of report.modes.slice(0, 3)) {
      const listed = (await (await connect("legacy", gateway.url(slug))).listTools()).tools;
      expect([tools, tokens]).toEqual([listed.length, Math.round(JSON.stringify(listed).length / 4)]);
    }
    expect(report.everything).toEqual({ tools: 4, tokens: report.modes[0].tokens });
  });

  test("gets a warning, with its place, for each rule that matches nothing and each mode over maxTools", () => {
    const at = (text, rest) => expect.stringMatching(`^modegate.yaml:${here.lineOf(text)}:\\d+: .*${rest}`);
    expect(report.warnings).toEqual([
      at("files/raed", "matches no tool of the mode's servers; did you mean files/read\\?"),
      at("notes/drop_", "matches no tool"),
      at("gone", "matches no tool"),
      at("sum*", "includeTools.* matches no tool"),
      expect.stringContaining("mode all has 4 tools, more than maxTools (3). Its largest servers: files (3)"),
    ]);
  });

  test("is shown as a grid, with progress on standard error, and fails on a warning under --strict", async () => {
    const { code, stdout, stderr } = await here.run("check", "--strict");
    expect(stdout).toMatch(/^Mode +files +notes +off +Tools +Tokens +Of all\nall +3 +1\+1 +- +4 +~\d+ +100%\n/);
    expect(stdout).toMatch(/^look +1 +- +- +1 +~\d+ +\d\d%\npicky +0 +1 +- +1 .*\nchat +- +- +- +0 +~0 +0%$/m);
    expect(stdout).toContain("Path arguments that roots cover, in look:\n  files: path in read\n\n");
    expect(stderr).toMatch(/Starting 2 servers: files, notes\n\[1\/2\] \w+: ready\n\[2\/2\] \w+: ready/);
    expect(stdout).toMatch(/Not OK: 5 tests passed, 5 warnings.\n$/);
    expect(code).toBe(1);
  });

  test("starts nothing offline, and says which tests need live definitions", async () => {
    const started = files.pids().length + notes.pids().length;
    const offline = await here.json("check", "--offline");
    expect(outcomes(offline)).toEqual(["undecided", "undecided", "passed", "passed", "undecided"]);
    expect(offline.tests[1]).toMatchObject({ reason: "it needs live definitions", file: "modegate.yaml" });
    expect(offline).toMatchObject({ code: 0, warnings: [] });
    expect(offline.modes[0]).not.toHaveProperty("tools");
    expect(files.pids().length + notes.pids().length).toBe(started);
  });
});

test("a test fails on the wrong decision, and on a tool, server or caller that does not exist", async () => {
  const here = policyFolder({
    mcpServers: { a: (await plainServer()).entry, b: (await plainServer()).entry },
    customModes: [{ slug: "m", allowedMcpServers: ["a"], deniedTools: ["a/crash"] }],
    auth: { tokens: [tokenEntry("ci", { modes: [] })] },
    tests: [
      { mode: "m", call: "a/crash", expect: "allow" },
      { mode: "m", call: "a/echo", expect: "deny" },
      { mode: "m", call: "a/ecoh", expect: "deny" },
      { mode: "m", call: "b/ecoh", expect: "deny" },
      { mode: "m", call: "c/echo", expect: "deny" },
      { mode: "m", caller: "nobody", call: "a/echo", expect: "deny" },
      { mode: "m", caller: "ci", call: "a/echo", expect: "deny" },
    ],
  });
  const { code, stdout } = await here.run("check");
  expect(stdout.match(/(?<=^Failed: modegate.yaml:\d+: the test of \S+ in m: ).*/gm)).toEqual([
    `expected allow, got deny: deniedTools has a/crash (modegate.yaml:${here.lineOf("a/crash")})`,
    expect.stringContaining("expected deny, got allow"),
    "the server a has no tool ecoh",
    "the server b has no tool ecoh",
    expect.stringContaining("There is no server c"),
    "There is no caller nobody. The policy has: ci",
  ]);
  expect(code).toBe(1);
  const offline = await here.json("check", "--offline");
  expect(outcomes(offline)).toEqual(["failed", "failed", "failed", "passed", "failed", "failed", "passed"]);
  expect(offline.code).toBe(1);
});

test("a tool that model APIs would refuse gets a warning, unless no mode serves it", async () => {
  const inputSchema = { type: "object", properties: { tags: { type: "array" } } };
  const { entry } = await plainServer({ tools: [tool("label", { inputSchema }), tool("off", { inputSchema })] });
  const { warnings } = await policyFolder({ mcpServers: { notes: { ...entry, disabledTools: ["off"] } } }).json(
    "check",
  );
  expect(warnings).toEqual([expect.stringContaining("tool notes/label: tags is an array with no items")]);
});

test("a server that crashes or stays silent fails the check, and what it printed stays text", async () => {
  const here = policyFolder({
    mcpServers: {
      good: (await plainServer({ tools: ["fine", { name: "\u001b[2Jbad\nOK: forged" }] })).entry,
      crashing: { command: "sh", args: ["-c", "printf 'no \\033[31mkey\\nOK: forged' >&2; exit 3"] },
      silent: silentServer("pid"),
    },
    tests: [{ mode: "*", call: "silent/any", expect: "allow" }],
  });
  const { code, stdout } = await here.run("check", "--timeout", "4");
  expect(stdout).toMatch(/^\(all\) +1 +\? +\? +1 /m);
  expect(stdout).toMatch(/^Failed: the server crashing .*3.*key/m);
  expect(stdout).toContain("Failed: the server silent gave no lists within 4 s");
  expect(stdout).toMatch(/^Warning: server good: left out .*inputSchema/m);
  expect(stdout).not.toMatch(/^OK|[^\P{Cc}\n]/mu);
  expect(stdout).toContain("Not OK: 1 test failed, 2 servers failed, 1 warning.");
  expect(code).toBe(1);
  expect(isRunning(pidIn(here.folder))).toBe(false);
});

test("an interrupted check leaves no server behind", async () => {
  const { folder } = policyFolder({ mcpServers: { silent: silentServer("pid") } });
  const { stop } = spawnCli(["check"], { cwd: folder });
  await expect.poll(() => pidIn(folder)).toBeGreaterThan(0);
  expect(await stop("SIGINT")).toBe(130);
  await expect.poll(() => isRunning(pidIn(folder))).toBe(false);
});

test("a server with a caller's variable is skipped without --caller, and fails for a caller that lacks it", async () => {
  const server = await plainServer({ transport: "http" });
  const here = policyFolder({
    mcpServers: { own: { ...server.entry, headers: { "x-key": "${caller.key}" }, forwardHeaders: ["x-team"] } },
    auth: { tokens: [tokenEntry("ada", { vars: { key: "k1" } }), tokenEntry("bob")] },
  });
  expect(await here.json("check")).toMatchObject({
    code: 0,
    servers: [{ state: "skipped", detail: expect.stringContaining("--caller") }],
  });
  const lacking = await here.json("check", "--caller", "bob");
  expect(lacking.code).toBe(1);
  expect(lacking.servers[0].detail).toContain("caller.key is not set");
  expect(server.heard()).toEqual([]);
  expect(await here.json("check", "--caller", "ada", "--header", "X-Team: red")).toMatchObject({ code: 0 });
  expect(server.heard("tools/list")[0].headers).toMatchObject({ "x-key": "k1", "x-team": "red" });
});

test.each([
  ["an unknown key", { customMode: [] }, /modegate.yaml:\d+:\d+: customMode/],
  ["a token's unset variable", { auth: { tokens: [{ name: "ci", env: "NO_SUCH", modes: [] }] } }, /NO_SUCH is not set/],
  ["a start that serve would refuse", { server: { host: "0.0.0.0" } }, /has no auth/],
])("%s gives exit code 2", async (_what, policy, message) => {
  const here = policyFolder({ mcpServers: { a: { command: "nothing" } }, ...policy });
  expect(await here.run("check", "--offline")).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(message) });
});

test("the example policy passes its own tests on the real servers, with no warning", async () => {
  const { code, stdout } = await runCli(["check", "--strict", "--config", "policies/example.yaml"], {
    cwd: new URL("../../..", import.meta.url),
  });
  expect(stdout).toContain("files: source, destination in move_file");
  expect(stdout).toMatch(/^OK: \d+ tests passed\.$/m);
  expect(code).toBe(0);
});

function pidIn(folder) {
  return existsSync(`${folder}/pid`) ? Number(readFileSync(`${folder}/pid`, "utf8")) : 0;
}

test("an argument that no tool has gets a warning, and a default cost that no tool needs gets none", async () => {
  const { entry } = await plainServer({ tools: [tool("read", withPaths("path", "paths")), "open"] });
  const { warnings } = await policyFolder({
    mcpServers: {
      files: { ...entry, pathArguments: { read: ["pth", "Paths[]"], open: ["any"] } },
      wiki: { type: "zim", surface: "simple", directories: ["."] },
    },
    rateLimit: { perOperation: { "files/read": { perItem: "paths[]" }, "files/*": { perItem: "paths" } } },
  }).json("check");
  expect(warnings).toEqual([
    expect.stringMatching(/pathArguments.read\[0\]: .* argument pth; did you mean path\?$/),
    expect.stringMatching(/files\/read.perItem: .* argument paths\[\]; did you mean paths\?$/),
  ]);
});
