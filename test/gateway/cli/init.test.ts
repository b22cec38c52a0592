import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadPolicy } from "../../../gateway/config/load.ts";
import { sampleArchiveDirectory } from "../../../upstreams/zim/launch.ts";
import { needs } from "../../support/programs.ts";
import { endpointOf, folderWith } from "../config/folder.ts";
import { runIn } from "./setup-commands.ts";

const git = needs("git");
const loadIn = (cwd, configFiles = [], env = {}) => loadPolicy({ configFiles, cwd, env, flags: {} });
const roo = (mcpServers) => ({ ".roo/mcp.json": { mcpServers } });
const withSecret = roo({ github: { command: "x", env: { GITHUB_TOKEN: "hunter2" } } });

async function init(files) {
  const folder = folderWith(files);
  const { stdout } = await runIn(folder, "init");
  return { folder, stdout, text: readFileSync(join(folder, "modegate.yaml"), "utf8"), policy: await loadIn(folder) };
}

test("an empty folder gets the sample archive and Roo's built-in modes", async () => {
  const { policy } = await init({});
  expect(endpointOf(policy, "sample").args.at(-1)).toBe(sampleArchiveDirectory);
  expect([...policy.modes.values()].map(({ slug, usesMcp }) => [slug, usesMcp])).toEqual([
    ["architect", true],
    ["code", true],
    ["ask", true],
    ["debug", true],
    ["orchestrator", false],
  ]);
  expect(policy.warnings).toEqual([]);
});

test(".roomodes is included, and its own version of a built-in mode stands", async () => {
  const modes = "customModes:\n  - { slug: ask, groups: [read] }\n  - { slug: db, allowedMcpServers: [a] }\n";
  const { policy } = await init({ ".roomodes": modes, ...roo({ a: { command: "x" } }) });
  expect(policy.modes.get("ask").usesMcp).toBe(false);
  expect(policy.modes.get("db").allowedMcpServers).toEqual(["a"]);
});

test.each([
  { command: "x", env: { API_KEY: "hunter2", DB: "postgres://me:hunter2@${HOST:-db}/x", LEVEL: "debug" } },
  { command: "x", env: { PASSWORD: "hunter2 # $a\\n\nb", KEY: "hunter2'", SECRET: "hunter2'\"`\n'", P: "${A:-b}" } },
  { command: "x", env: { HEADERS: '{"Authorization": "Bearer hunter2"}', X: "hunter2hunter2hunter2" } },
  { command: "x", env: { TOKEN: "${TOKEN:-hunter2}" } },
  { command: "x", args: ["--api-key", "hunter2", "--token=hunter2b", "-e", "PASS=hunter2c", "sk-hunter2-abc"] },
  { command: "x", args: ["--header", "Authorization: Bearer hunter2", "--header", "X-Api-Key:hunter2b"] },
  { command: "./bin/x", cwd: "tools", args: ["${workspaceFolder}", "$${kept}"], env: { KEY: "hunter2" } },
  { url: "https://a.example/mcp?v=1&api_key=hunter2", headers: { Authorization: "Bearer hunter2b", X: "hunter2c" } },
  { type: "sse", url: "https://me:hunter2@a.example/hunter2hunter2hunter2/sse" },
])("%j is reached just as before, with no secret in the policy or the output", async (server) => {
  const { folder, stdout, text, policy } = await init(roo({ a: server }));
  expect(endpointOf(policy, "a")).toEqual(endpointOf(await loadIn(folder, [".roo/mcp.json"]), "a"));
  expect(endpointOf(policy, "a").unavailable).toBeUndefined();
  expect(text + stdout).not.toContain("hunter2");
});

test("values that are no secret stay in the policy", async () => {
  const args = ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", "/srv/keys", "http://auth:8080/x"];
  const { folder } = await init(roo({ a: { command: "npx", args, env: { LEVEL: "debug", TOKEN: "${env:TOKEN}" } } }));
  expect(readdirSync(folder).sort()).toEqual([".roo", "modegate.yaml"]);
});

test("a secret is private to its user, and a variable of its name takes its place", async () => {
  const { folder, text } = await init(withSecret);
  expect(text).toContain("GITHUB_TOKEN: ${GITHUB_TOKEN}");
  expect(statSync(join(folder, ".modegate/secrets.env")).mode & 0o077).toBe(0);
  rmSync(join(folder, ".modegate"), { recursive: true });
  expect(endpointOf(await loadIn(folder, [], { GITHUB_TOKEN: "new" }), "github").env).toEqual({ GITHUB_TOKEN: "new" });
});

test.skipIf(!git)("git sees the policy, and not the secrets", async () => {
  const { folder } = await init(withSecret);
  execFileSync(git, ["init", "--quiet"], { cwd: folder });
  const untracked = execFileSync(git, ["ls-files", "--others", "--exclude-standard"], {
    cwd: folder,
    encoding: "utf8",
  });
  expect(untracked).toBe(".roo/mcp.json\nmodegate.yaml\n");
});

test("a variable that is in use for another value is not taken", async () => {
  vi.stubEnv("GITHUB_TOKEN", "another");
  onTestFinished(() => vi.unstubAllEnvs());
  const { folder } = await init(withSecret);
  const policy = await loadIn(folder, [], { GITHUB_TOKEN: "another" });
  expect(endpointOf(policy, "github").env).toEqual({ GITHUB_TOKEN: "hunter2" });
});

test("servers come from every client: the same one once, a namesake renamed, and the rest left out by name", async () => {
  const { policy, stdout } = await init({
    ...roo({ a: { command: "x", alwaysAllow: ["t"], novelty: 1 }, gateway: { url: "http://localhost:8787/mcp" } }),
    ".vscode/mcp.json": { servers: { a: { command: "y" }, socket: { type: "ws", url: "ws://a.example" } } },
    ".gemini/settings.json": { mcpServers: { a: { command: "x", excludeTools: ["t"], includeTools: ["u"] } } },
  });
  expect([...policy.servers.values()]).toMatchObject([
    { name: "a", disabledTools: ["t"], includeTools: ["u"] },
    { name: "a-2" },
  ]);
  expect(stdout).toMatch(/Left out gateway .*itself/);
  expect(stdout).toMatch(/Left out socket .*type/);
});

test.each([
  [{ "modegate.yaml": "mine" }, "never overwrites"],
  [{ ...withSecret, ".modegate/secrets.env": "MINE=1" }, "never overwrites"],
  [{ ".mcp.json": '{"mcpServers": ' }, ".mcp.json:1:"],
  [{ ".roomodes": "customModes: [" }, ".roomodes:1:"],
])("with %j nothing is written", async (files, message) => {
  const folder = folderWith(files);
  const before = readdirSync(folder, { recursive: true });
  await expect(runIn(folder, "init")).rejects.toThrow(message);
  expect(readdirSync(folder, { recursive: true })).toEqual(before);
});
