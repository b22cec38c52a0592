import { serverSteps, verdict } from "../../policies/access.ts";
import type { Mode } from "../../policies/mode.ts";
import { mayNameServer } from "../../policies/pattern.ts";
import { didYouMean } from "./near-misses.ts";
import type { Policy } from "./policy.ts";
import type { Problems } from "./problems.ts";
import { at, entries, items, type Node, nearest } from "./tree.ts";

type Resolved = Pick<Policy, "servers" | "modes" | "implicitMode" | "emptyAllowlist">;

/** Says so if the rule covers no server. */
function unknownServerIn(rule: string, servers: ReadonlySet<string>): string | undefined {
  if ([...servers].some((server) => mayNameServer(rule, server))) return undefined;
  const [name = ""] = rule.split("/");
  return `unknown server ${name}${didYouMean(name, servers)}`;
}

function checkRules(mode: Node, policy: Resolved, servers: ReadonlySet<string>, problems: Problems): void {
  const allowlist = at(mode, "allowedMcpServers");
  if (allowlist && items(allowlist).length === 0 && policy.emptyAllowlist === "all") {
    problems.warn(allowlist, "an empty list gives the mode every server. Set emptyAllowlist: none to give it none");
  }
  for (const item of items(allowlist)) {
    const name = String(item.value);
    if (!servers.has(name)) problems.warn(item, `unknown server ${name}${didYouMean(name, servers)}`);
  }
  for (const item of items(at(mode, "deniedTools"))) {
    const fault = unknownServerIn(String(item.value), servers);
    if (fault) problems.error(item, `denies nothing: ${fault}`);
  }
}

function checkPrefixes(root: Node, mode: Mode, policy: Resolved, problems: Problems): void {
  const owners = new Map<string, string>();
  for (const server of policy.servers.values()) {
    if (!verdict(serverSteps(mode, server, policy.emptyAllowlist)).allowed) continue;
    const { name, prefix } = server;
    const owner = owners.get(prefix);
    owners.set(prefix, name);
    if (owner === undefined) continue;
    const node = at(root, "mcpServers", name, "prefix") ?? nearest(root, "mcpServers", owner, "prefix");
    const where = mode === policy.implicitMode ? "" : ` in the mode ${mode.slug}`;
    problems.error(node, `${owner} and ${name} have the same prefix${where}: expected one of its own for each`);
  }
}

function checkSlugs(root: Node, { modes, implicitMode }: Resolved, problems: Problems): void {
  const unknown = ({ value }: Node) => `unknown mode ${value}${didYouMean(String(value), modes.keys())}`;
  const isKnown = ({ value }: Node) => modes.has(String(value)) || value === implicitMode?.slug;
  if (nearest(root, "customModes").damaged) return;

  for (const node of [at(root, "defaultMode"), ...items(at(root, "tests")).map((test) => at(test, "mode"))]) {
    if (node && !isKnown(node)) problems.error(node, unknown(node));
  }
  // Only a warning, so that a mode can be withdrawn in a hurry.
  const holders = [...items(at(root, "auth", "tokens")), ...items(at(root, "auth", "oidc", "grants"))];
  for (const node of holders.flatMap((holder) => items(at(holder, "modes")))) {
    if (node.value !== "*" && !isKnown(node)) problems.warn(node, unknown(node));
  }
}

/** Checks that what one part of the policy names, another has. `servers` includes those that were left out. */
export function checkReferences(root: Node, policy: Resolved, servers: ReadonlySet<string>, problems: Problems): void {
  for (const node of items(at(root, "customModes"))) {
    checkRules(node, policy, servers, problems);
    const mode = policy.modes.get(String(at(node, "slug")?.value));
    if (mode && !node.damaged) checkPrefixes(root, mode, policy, problems);
  }
  if (policy.implicitMode && !root.damaged) checkPrefixes(root, policy.implicitMode, policy, problems);
  for (const [pattern, node] of entries(at(root, "rateLimit", "perOperation"))) {
    const fault = unknownServerIn(pattern, servers);
    if (fault) problems.warn(node, `limits nothing: ${fault}`);
  }
  checkSlugs(root, policy, problems);
}
