import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { endpointOf, errorsOf, load, oneServer } from "./folder.ts";

const only = (name, content, env = {}) => [undefined, { files: { [name]: content }, configFiles: [name], env }];

const mode = { slug: "db", name: "🗄️ Données", roleDefinition: "Use ${DB}.", whenToUse: "x", source: "project" };
const groups = ["read", ["edit", { fileRegex: "\\.sql$", description: "SQL" }], "mcp"];
const roomodes = { ...oneServer, customModes: [{ ...mode, groups, allowedMcpServers: ["files"] }] };
const formats = { YAML: `# modes\n${stringify(roomodes)}`, JSON: JSON.stringify(roomodes, null, "\t") };
const savings = {
  clean: (text) => text,
  "with a BOM and CRLF": (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`,
  "with CR alone": (text) => text.replaceAll("\n", "\r"),
};

for (const [format, text] of Object.entries(formats)) {
  test.each(Object.keys(savings))(
    `${format} saved %s gives the same mode, whatever the file's name`,
    async (saving) => {
      for (const name of [".roomodes", "custom_modes.yaml", "modes.json"]) {
        const { modes, warnings } = await load(...only(name, savings[saving](text)));
        expect(modes.get("db")).toMatchObject({ name: "🗄️ Données", usesMcp: true, allowedMcpServers: ["files"] });
        expect(warnings).toEqual([]);
      }
    },
  );
}

test.each([
  ["UTF-16", Buffer.from(`\uFEFF${formats.YAML}`, "utf16le")],
  ["Latin-1", Buffer.from(formats.YAML, "latin1")],
])("a file in %s is refused with the remedy", async (_, bytes) => {
  expect(await errorsOf(bytes)).toEqual(["modegate.yaml: the file is not UTF-8 text: save it as UTF-8"]);
});

test.each([
  [`\`\`\`yaml\n${formats.YAML}\`\`\`\n`, "modegate.yaml:1:1: remove the Markdown fence"],
  ["a: 1\nb:\u00a02\nc: 3", "modegate.yaml:2:2: replace the no-break space with a plain one"],
])("what pasting left in a file is named", async (text, message) => {
  expect(await errorsOf(text)).toContain(message);
});

test("broken JSON is reported by line and column", async () => {
  expect(await errorsOf(...only("a.json", '{\n  "a": 1\n  "b": 2\n}'))).toEqual([
    "a.json:3:3: invalid JSON: comma expected",
  ]);
});

test("an empty customModes gives no mode, rather than every server", async () => {
  const policy = await load(`${stringify(oneServer)}customModes:\n`);
  expect([policy.modes.size, policy.implicitMode]).toEqual([0, undefined]);
});

test("numbers and booleans in args and env keep their spelling, and servers their order", async () => {
  const policy = await load(
    "mcpServers:\n  b: { command: x, args: [1.10, 007], env: { A: True } }\n  1: { command: x }",
  );
  expect(endpointOf(policy, "b")).toMatchObject({ args: ["1.10", "007"], env: { A: "True" } });
  expect([...policy.servers.keys()]).toEqual(["b", "1"]);
});

test("anchors and merge keys share settings", async () => {
  const { servers } = await load(
    "mcpServers:\n  a: &a { command: x, disabledTools: [t], timeout: 5 }\n  b: { timeout: 6, <<: *a }",
  );
  expect(servers.get("b")).toMatchObject({ disabledTools: ["t"], timeout: 6 });
});

test("Roo's config starts servers in the project, and alwaysAllow restricts nothing", async () => {
  const a = { command: "node", args: ["${workspaceFolder}/a.js"], alwaysAllow: ["t"], watchPaths: [], timeout: 60 };
  const policy = await load(...only(".roo/mcp.json", { mcpServers: { a } }));
  expect(endpointOf(policy, "a")).toMatchObject({ cwd: policy.folder, args: [join(policy.folder, "a.js")] });
  expect(policy.servers.get("a")).toMatchObject({ timeout: 60, includeTools: undefined, disabledTools: [] });
  expect(policy.warnings).toEqual([]);
});

test("VS Code's config works with its comments, inputs and env file", async () => {
  const text = `// Servers
  { "inputs": [{ "id": "api-key", "password": true }, { "id": "zone", "default": "eu" },],
    "servers": { /* one */ "a": { "type": "stdio", "command": "x", "envFile": "\${workspaceFolder}/.env",
      "env": { "KEY": "\${input:api-key}", "ZONE": "\${input:zone}", "GONE": null }, }, }, }`;
  const files = { ".vscode/mcp.json": text, ".env": "KEY=old\nMORE='a b'\n" };
  const policy = await load({ include: [".vscode/mcp.json"] }, { files, env: { API_KEY: "k" } });
  expect(endpointOf(policy, "a").env).toEqual({ KEY: "k", ZONE: "eu", MORE: "a b" });
  expect(policy.warnings).toEqual([]);
});

test("Windsurf's serverUrl is a URL whose transport is probed", async () => {
  const policy = await load(...only("mcp_config.json", { mcpServers: { a: { serverUrl: "https://a.example/x" } } }));
  expect(endpointOf(policy, "a")).toEqual({ url: "https://a.example/x", transport: undefined, headers: {} });
});

test("Gemini CLI's tool lists, server lists, milliseconds and bare variables hold", async () => {
  const a = {
    httpUrl: "https://a.example",
    headers: { Key: "$KEY" },
    includeTools: ["i"],
    excludeTools: ["e"],
    trust: true,
  };
  const mcpServers = { a, b: { command: "x", timeout: 3000 }, c: { command: "x" } };
  const settings = { mcp: { allowed: ["a", "b"], excluded: ["b"] }, mcpServers };
  const policy = await load(...only("settings.json", settings, { KEY: "k" }));
  expect(endpointOf(policy, "a")).toEqual({
    url: "https://a.example",
    transport: "streamable-http",
    headers: { key: "k" },
  });
  expect([...policy.servers.values()]).toMatchObject([
    { includeTools: ["i"], disabledTools: ["e"], disabled: false },
    { timeout: 3, disabled: true },
    { disabled: true },
  ]);
});

test("a timeout in Gemini CLI's folder is in milliseconds, even with nothing else to tell by", async () => {
  const policy = await load(...only(".gemini/settings.json", { mcpServers: { a: { command: "x", timeout: 500 } } }));
  expect(policy.servers.get("a").timeout).toBe(0.5);
});

test.each([
  [true, { url: "http://localhost:8787/mcp/code", headers: { Authorization: "Bearer ${env:UNSET}" } }],
  [true, { url: "https://mcp.example.com/gw/mcp" }],
  [true, { command: "npx", args: ["-y", "modegate@1", "stdio", "--mode", "code"] }],
  [true, { command: "node", args: ["/x/dist/gateway/cli/main.js", "stdio", "--config=modegate.yaml"] }],
  [true, { command: "modegate", args: ["stdio", "--url", "http://127.0.0.1:8787/mcp"] }],
  [false, { url: "http://localhost:8788/mcp" }],
  [false, { url: "https://mcp.example.com/other/mcp" }],
  [false, { command: "modegate", args: ["stdio", "--config", "other.yaml"] }],
  [false, { command: "modegate", args: ["stdio", "--", "server"] }],
])("skipped as this gateway itself: %s for %j", async (skipped, entry) => {
  const server = { publicUrl: "https://mcp.example.com/gw/" };
  const policy = await load({ server, mcpServers: { ...oneServer.mcpServers, entry } });
  expect(policy.servers.has("entry")).toBe(!skipped);
});
