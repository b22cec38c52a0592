import { beforeAll, expect, test } from "vitest";
import { tokenEntry } from "../../support/gateway.ts";
import { plainServer } from "../../support/plain-server.ts";
import { changingServer, policyFolder, tool, withPaths } from "./policy-folder.ts";

let files;
let other;
let here;

beforeAll(async () => {
  files = await changingServer([tool("read", withPaths("path")), tool("wipe"), tool("ask", { needs: "elicitation" })]);
  other = await plainServer();
  here = policyFolder(
    {
      mcpServers: {
        files: { ...files.entry, enforceRoots: true },
        other: other.entry,
        "files/old": { command: "no-such-program", prefix: "old" },
        own: { ...files.entry, env: { KEY: "${caller.key}" } },
      },
      customModes: [
        { slug: "code", deniedTools: ["files/wipe", "files/old/wipe"], roots: ["/srv/code"] },
        { slug: "narrow", allowedMcpServers: ["files"] },
      ],
      auth: { tokens: [tokenEntry("ops", { vars: { key: "k" } }), tokenEntry("ci", { modes: ["narrow"] })] },
    },
    { MODEGATE_AUTH_TOKEN: "comes-before-the-written-tokens" },
  );
});

const explain = (...args) => here.json("explain", "--mode", ...args);

test("a denial shows each step and the deciding rule's line, and only the one server is started", async () => {
  const { code, stdout } = await here.run("explain", "--mode", "code", "files/wipe");
  const place = `modegate.yaml:${here.lineOf("files/wipe")}`;
  expect(stdout).toMatch(/^deny: files\/wipe in the mode code\n\npass +no caller is named/);
  expect(stdout).toMatch(new RegExp(`^pass +the server lists the tool\n.*\nDENY +deniedTools has .* ${place}$`, "m"));
  expect(stdout).toContain(`Decided by customModes.code.deniedTools[0] at ${place}`);
  expect(code).toBe(1);
  expect(files.pids()).toHaveLength(1);
  expect([...other.pids(), ...files.livePids()]).toEqual([]);
});

test("an allowed call shows its exposed name and what the server would get, and is not made", async () => {
  const { code, stdout } = await here.run("explain", "-m", "code", "files/read", '{"path":"a","n":9007199254740993}');
  expect(stdout).toContain(
    'Clients call it files__read\nThe server would receive {"path":"/srv/code/a","n":9007199254740993}',
  );
  expect(code).toBe(0);
  expect(files.heard("tools/call")).toEqual([]);
});

test("a path outside the roots is denied by the line of the roots", async () => {
  expect(await explain("code", "files/read", '{"path":"../x"}')).toMatchObject({
    code: 1,
    decision: "deny",
    rule: "customModes.code.roots",
    line: here.lineOf("roots:"),
  });
});

test("a server outside the mode, or a caller without the mode, is denied with nothing started", async () => {
  expect(await explain("narrow", "other/echo")).toMatchObject({ code: 1, line: here.lineOf("allowedMcpServers") });
  expect(await explain("code", "--caller", "ci", "other/echo")).toMatchObject({
    code: 1,
    reason: "the caller ci does not have the mode",
    rule: "auth.tokens[1].modes",
  });
  expect(other.pids()).toEqual([]);
});

test("a tool that only a capable client is offered is allowed, and said to be so", async () => {
  const { code, steps } = await explain("code", "files/ask");
  expect(steps.map(({ reason }) => reason).join()).toContain("only to a client with some capability");
  expect(code).toBe(0);
});

test("a tool may be given by the name that clients see, also one that was changed to fit", async () => {
  const odd = await plainServer({ tools: ["a.b", "plain"] });
  const { json } = policyFolder({
    mcpServers: {
      "my notes": { ...odd.entry, overrides: { plain: { name: "renamed" } } },
      bare: { ...(await plainServer({ tools: ["own"] })).entry, prefix: "" },
      other: other.entry,
    },
    customModes: [{ slug: "code", allowedMcpServers: ["my notes", "bare"] }],
  });
  const { exposedAs } = await json("explain", "my notes/a.b");
  expect(exposedAs).toMatch(/^my_notes__a_b_\w{6}$/);
  const answers = await Promise.all(
    [exposedAs, "renamed", "own", " other__echo "].map((name) => json("explain", name)),
  );
  expect(answers.map(({ decision, server, tool }) => `${decision} ${server}/${tool}`)).toEqual([
    "allow my notes/a.b",
    "allow my notes/plain",
    "allow bare/own",
    "deny other/echo",
  ]);
  expect(other.pids()).toEqual([]);
});

test("a tool that does not exist is denied, with a suggestion", async () => {
  expect(await explain("code", "files/raed")).toMatchObject({
    code: 1,
    exists: false,
    reason: "the server has no such tool; did you mean read?",
  });
});

test("with the server down, a denial by name stands and anything else is unknown", async () => {
  expect(await explain("code", "files/old/wipe")).toMatchObject({ code: 1, server: "files/old", decision: "deny" });
  expect(await explain("code", "files/old/read")).toMatchObject({ code: 1, decision: "unknown" });
});

test("a server with a caller's variable needs a caller that has it", async () => {
  const reasonFor = async (...args) => (await explain("code", ...args, "own/read")).reason;
  expect(await reasonFor()).toContain("starts with a caller's own values");
  expect(await reasonFor("--caller", "default")).toContain("caller.key is not set");
  expect(await explain("code", "--caller", "ops", "own/read")).toMatchObject({ code: 0, decision: "allow" });
});

test.each([
  [["-m", "cod", "files/read"], "There is no mode cod. The policy has: code, narrow"],
  [["files/read"], "Name a mode"],
  [["-m", "code", "read"], "No server has a tool read. Give it as SERVER/TOOL"],
  [["-m", "code", "fils/read"], "did you mean files?"],
  [["-m", "code", "--caller", "zed", "files/read"], "There is no caller zed"],
  [["-m", "code", "files/read", "[1]"], "must be a JSON object"],
])("explain %j is a bad call", async (args, message) => {
  expect(await here.run("explain", ...args)).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
});
