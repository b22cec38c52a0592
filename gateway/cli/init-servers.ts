import { existsSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { readLayer } from "../config/files/layer.ts";
import { Problems } from "../config/problems.ts";
import { resolveServer } from "../config/servers/entries.ts";
import { at, entries, items, type Node, toPlain } from "../config/tree.ts";
import { validate } from "../config/validate.ts";
import { Variables } from "../config/variables.ts";

/** Roo's comes first, since `.roomodes` means its names. */
const clientConfigs = [
  ...[".roo/mcp.json", ".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".gemini/settings.json"],
  ...["claude_desktop_config.json", ".windsurf/mcp_config.json", "mcp_config.json", "mcp_settings.json", "mcp.json"],
];

/** Why the server cannot be copied, if it cannot. Keys that Modegate does not know are taken out of it. */
function obstacle(
  name: string,
  node: Node,
  folder: string,
  env: NodeJS.ProcessEnv,
  notes: string[],
): string | undefined {
  const problems = new Problems();
  const holding = (key: string, value: Node): Node => ({ ...node, value: new Map([[key, value]]) });
  const { server, mcpServers } = validate(holding("mcpServers", holding(name, node)), problems);
  notes.push(...problems.warnings);
  const gateway = { server, files: [join(folder, "modegate.yaml")] };
  const context = { env, problems, gateway, variables: new Variables(env, problems), outages: new Map() };
  const settings = mcpServers[name];
  if (settings && resolveServer(name, node, settings, context) === "itself") return "it is this gateway itself";
  return problems.failed ? problems.toError().message : undefined;
}

/** A client takes a relative command from the server's `cwd`, and a policy from its own folder. */
function anchorCommand(server: Node): void {
  const [command, cwd] = [at(server, "command"), at(server, "cwd")];
  if (command && cwd && /^[\w.-]+[\\/]/.test(String(command.value))) command.value = `${cwd.value}/${command.value}`;
}

function reach(server: Node): unknown[] {
  return ["command", "args", "env", "cwd", "url", "headers"].map((key) =>
    toPlain(at(server, key) ?? { ...server, value: null }),
  );
}

/** Of two copies of a server the first stands, but a tool that either client hides stays hidden. */
function keepHidden(first: Node, second: Node): void {
  const disabled = at(second, "disabledTools");
  if (disabled) {
    const value = [...items(at(first, "disabledTools")), ...items(disabled)];
    entries(first).set("disabledTools", { ...disabled, value });
  }
  const included = at(second, "includeTools");
  if (included) {
    const names = new Set(items(at(first, "includeTools") ?? included).map(({ value }) => value));
    entries(first).set("includeTools", { ...included, value: items(included).filter(({ value }) => names.has(value)) });
  }
}

/** The servers of the client configs in a folder. What is left out or renamed is added to `notes`. */
export async function findServers(folder: string, env: NodeJS.ProcessEnv, notes: string[]): Promise<Map<string, Node>> {
  const servers = new Map<string, Node>();
  const problems = new Problems();
  for (const file of clientConfigs.map((path) => join(folder, path)).filter((file) => existsSync(file))) {
    const section = at(await readLayer(file, { cwd: folder, problems }), "mcpServers");
    if (section && !(section.value instanceof Map)) problems.error(section, "expected a map");
    for (const [name, node] of entries(section)) {
      const why = obstacle(name, node, folder, env, notes);
      const first = servers.get(name);
      anchorCommand(node);
      if (why) notes.push(`Left out ${name} of ${node.source.name}: ${why}`);
      else if (!first) servers.set(name, node);
      else if (isDeepStrictEqual(reach(first), reach(node))) keepHidden(first, node);
      else {
        let other = name;
        for (let n = 2; servers.has(other); n++) other = `${name}-${n}`;
        servers.set(other, node);
        notes.push(
          `${name} of ${node.source.name} differs from ${name} of ${first.source.name}, so it is named ${other}.`,
        );
      }
    }
  }
  if (problems.failed) throw problems.toError();
  if (existsSync(join(folder, ".codex/config.toml"))) {
    notes.push("Did not read .codex/config.toml: add its servers by hand.");
  }
  return servers;
}
