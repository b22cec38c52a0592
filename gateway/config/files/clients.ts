import type { Problems } from "../problems.ts";
import { at, entries, items, type Node, texts } from "../tree.ts";

/** These tune a client's prompts and display. None of them is an allowlist. */
const clientOnlyKeys = [
  "alwaysAllow",
  "autoApprove",
  "trust",
  "watchPaths",
  "description",
  "dev",
  "gallery",
  "version",
];
const geminiKeys = ["httpUrl", "includeTools", "excludeTools", "trust"];
/** Roo and Cline count seconds, and accept no more than this. */
const longestRooTimeout = 3600;

/** Moves a value to the key that Modegate knows it by. Where both keys are given, lists and maps add up. */
function rename(from: Node | undefined, key: string, to: Node, ourKey: string, problems: Problems): void {
  const theirs = at(from, key);
  const ours = at(to, ourKey);
  if (!theirs) return;
  entries(from).delete(key);
  if (!ours) entries(to).set(ourKey, theirs);
  else if (Array.isArray(ours.value) && Array.isArray(theirs.value)) ours.value = [...ours.value, ...theirs.value];
  else if (ours.value instanceof Map && theirs.value instanceof Map) {
    for (const name of [...theirs.value.keys()]) rename(theirs, name, ours, name, problems);
  } else if (ours.value !== theirs.value) problems.error(theirs, `expected this or ${ours.key}, not both`);
}

function translateServer(server: Node, problems: Problems): void {
  const keys = entries(server);
  const httpUrl = keys.get("httpUrl");
  if (httpUrl && !keys.has("type")) keys.set("type", { ...httpUrl, value: "http" });
  rename(server, "httpUrl", server, "url", problems);
  rename(server, "serverUrl", server, "url", problems);
  rename(server, "excludeTools", server, "disabledTools", problems);
  for (const key of clientOnlyKeys) keys.delete(key);

  const type = keys.get("type");
  if (type?.value === "streamableHttp" || type?.value === "streamable_http") type.value = "http";
  const enabled = keys.get("enabled");
  if (typeof enabled?.value === "boolean") {
    enabled.value = !enabled.value;
    rename(server, "enabled", server, "disabled", problems);
  }
  for (const key of ["args", "env", "headers"]) if (keys.get(key)?.value === null) keys.delete(key);
  if (server.source.kind === "borrowed") {
    // To VS Code, null leaves a variable unset.
    const env = entries(keys.get("env"));
    for (const [name, { value }] of env) if (value === null) env.delete(name);
  }
}

function timeoutToSeconds(server: Node, gemini: boolean, problems: Problems): void {
  const timeout = at(server, "timeout");
  if (typeof timeout?.value !== "number" || (!gemini && timeout.value <= longestRooTimeout)) return;
  timeout.value /= 1000;
  if (!gemini) problems.warn(timeout, `above ${longestRooTimeout} in a JSON file, so it is read as milliseconds`);
}

/** Gemini CLI turns servers off by name, in `mcp.allowed` and `mcp.excluded`. */
function applyServerLists(root: Node, problems: Problems): void {
  for (const key of ["allowed", "excluded"]) {
    const list = at(root, "mcp", key);
    if (!list) continue;
    if (!Array.isArray(list.value)) problems.error(list, "expected a list of servers");
    const names = new Set(items(list).map(({ value }) => value));
    for (const [name, server] of entries(at(root, "mcpServers"))) {
      if (names.has(name) === (key === "excluded")) entries(server).set("disabled", { ...list, value: true });
    }
    entries(at(root, "mcp")).delete(key);
  }
  const rest = at(root, "mcp")?.value;
  if (rest instanceof Map && rest.size === 0) entries(root).delete("mcp");
}

function applyInputDefaults(root: Node): void {
  const defaults = new Map(items(at(root, "inputs")).map((input) => [at(input, "id")?.value, at(input, "default")]));
  entries(root).delete("inputs");
  for (const node of texts(at(root, "mcpServers"))) {
    node.value = String(node.value).replace(/\$\{input:([^{}]+)\}/g, (variable, id) => {
      const fallback = defaults.get(id)?.value;
      return typeof fallback === "string" ? `\${input:${id}:-${fallback}}` : variable;
    });
  }
}

/** Rewrites the servers of a client's config file as Modegate spells them. */
export function translateClientKeys(root: Node, file: { json: boolean; gemini: boolean }, problems: Problems): void {
  rename(root, "servers", root, "mcpServers", problems);
  rename(at(root, "mcp"), "servers", root, "mcpServers", problems);
  rename(at(root, "mcp"), "inputs", root, "inputs", problems);
  applyInputDefaults(root);

  const servers = [...entries(at(root, "mcpServers")).values()];
  const gemini = file.json && (file.gemini || servers.some((server) => geminiKeys.some((key) => at(server, key))));
  for (const server of servers) {
    translateServer(server, problems);
    if (file.json) timeoutToSeconds(server, gemini, problems);
    // Gemini CLI also expands a variable without braces.
    for (const node of gemini ? texts(server) : []) {
      node.value = String(node.value).replace(/\$([A-Z_][A-Z\d_]*)\b/g, "$${$1}");
    }
  }
  applyServerLists(root, problems);
}
