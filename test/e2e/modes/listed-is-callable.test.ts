import fc from "fast-check";
import { expect, test } from "vitest";
import { connect, ERAS, textOf, toolNames } from "../../support/clients.ts";
import { workHeardBy } from "../../support/fronts.ts";
import { startGateway } from "../../support/gateway.ts";
import { plainServer } from "../../support/plain-server.ts";

const SERVERS = ["a", "ab", "c"];
const TOOLS = ["read", "read_all", "write", "Read"];
const isReadOnly = (tool) => tool.startsWith("read");

const optional = (arbitrary) => fc.oneof(fc.constant(undefined), arbitrary);
const patterns = fc.array(
  fc
    .tuple(fc.constantFrom(...SERVERS, "*", "a*"), fc.constantFrom(...TOOLS, "*", "read*", "*l", "*ea*"))
    .map((parts) => parts.join("/")),
  { maxLength: 3 },
);
const seldom = (value) => fc.constantFrom(undefined, undefined, undefined, undefined, undefined, value);
const aMode = fc.record(
  {
    groups: fc.oneof(seldom(["read"]), seldom(["read", "mcp"])),
    allowedMcpServers: optional(fc.subarray([...SERVERS, "absent"])),
    allowedTools: optional(patterns),
    deniedTools: optional(patterns),
    readOnly: seldom(true),
    expose: fc.oneof(seldom(["prompts"]), seldom(["tools"])),
  },
  { noNullPrototype: true },
);

/** The manual's rules, written a second time. */
function shouldHave(mode, server, tool, emptyAllowlist) {
  const matches = (pattern) => new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(`${server}/${tool}`);
  const { groups = ["mcp"], expose = ["tools"], allowedMcpServers: named = SERVERS } = mode;
  return (
    groups.includes("mcp") &&
    expose.includes("tools") &&
    (named.length === 0 ? emptyAllowlist === "all" : named.includes(server)) &&
    !(server === "c" && tool === "write") &&
    (mode.allowedTools ?? ["*"]).some(matches) &&
    !mode.deniedTools?.some(matches) &&
    (!mode.readOnly || isReadOnly(tool))
  );
}

test.each([
  { emptyAllowlist: "all", seed: 1 },
  { emptyAllowlist: "none", seed: 2 },
])("in random modes a tool can be called exactly when it is listed (emptyAllowlist: $emptyAllowlist)", async (run) => {
  const { emptyAllowlist, seed } = run;
  const tools = TOOLS.map((name) => ({
    name,
    inputSchema: { type: "object" },
    annotations: { readOnlyHint: isReadOnly(name) },
  }));
  const servers = await Promise.all(SERVERS.map((name, index) => plainServer({ name, tools, era: ERAS[index % 2] })));
  const [a, ab, c] = servers.map(({ entry }) => entry);
  const modes = fc.sample(aMode, { seed, numRuns: 30 }).map((mode, index) => ({ ...mode, slug: `m${index}` }));
  const gateway = await startGateway({
    emptyAllowlist,
    limits: { listWaitSeconds: 50 },
    mcpServers: { a, ab, c: { ...c, disabledTools: ["write"] } },
    customModes: modes,
  });
  const pairs = SERVERS.flatMap((server) => TOOLS.map((tool) => ({ server, tool, name: `${server}__${tool}` })));

  let allowed = 0;
  for (const [index, mode] of modes.entries()) {
    const client = await connect(ERAS[index % 2], gateway.url(mode.slug));
    const expected = pairs.filter(({ server, tool }) => shouldHave(mode, server, tool, emptyAllowlist));
    const attempt = ({ name }) =>
      client.callTool({ name }).then(
        (result) => JSON.parse(textOf(result)),
        ({ code }) => code,
      );
    expect(await toolNames(client), JSON.stringify(mode)).toEqual(expected.map(({ name }) => name));
    expect(await Promise.all(pairs.map(attempt)), JSON.stringify(mode)).toEqual(
      pairs.map((pair) => (expected.includes(pair) ? { server: pair.server, tool: pair.tool, args: {} } : -32602)),
    );
    allowed += expected.length;
  }
  expect(servers.flatMap(workHeardBy)).toHaveLength(allowed);
  // Both outcomes must be common for the run to mean anything.
  expect(allowed / (modes.length * pairs.length)).toSatisfy((share) => share > 0.1 && share < 0.9);
});
