import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import { sampleArchiveDirectory } from "../../upstreams/zim/launch.ts";
import { shownName } from "../config/files/paths.ts";
import { type Node, toPlain } from "../config/tree.ts";

export interface Findings {
  readonly folder: string;
  readonly servers: ReadonlyMap<string, Node>;
  /** Undefined without a `.roomodes`. */
  readonly ownSlugs?: readonly string[];
  readonly envFile?: string;
}

const rooModes = [
  { slug: "architect", name: "Architect" },
  { slug: "code", name: "Code" },
  { slug: "ask", name: "Ask" },
  { slug: "debug", name: "Debug" },
  // Roo gives it no tool group, and so no server.
  { slug: "orchestrator", name: "Orchestrator", groups: [] },
];

const indented = (value: unknown) => stringify(value, { lineWidth: 0 }).replace(/^(?=.)/gm, "  ");

function serversSection({ folder, servers }: Findings): string {
  if (servers.size === 0) {
    const sample = { type: "zim", directories: [shownName(sampleArchiveDirectory, folder)] };
    return `mcpServers:
  # No client config here had a server, so this serves the sample archive that comes with Modegate.
${indented({ sample })}  # files:
  #   command: npx
  #   args: [-y, "@modelcontextprotocol/server-filesystem", .]
`;
  }
  const copies = [...servers].map(
    ([name, node]) => `  # From ${node.source.name}\n${indented({ [name]: toPlain(node) })}`,
  );
  return `# Take these out of the client's own config, or it will reach them past the gateway.\nmcpServers:\n${copies.join("")}`;
}

export function policyText(findings: Findings): string {
  const { folder, servers, ownSlugs, envFile } = findings;
  const schema = shownName(fileURLToPath(new URL("../../policy.schema.json", import.meta.url)), folder);
  const [server = "sample"] = servers.keys();
  // A mode that .roomodes redefines must keep its own groups.
  const builtIn = rooModes.filter(({ slug }) => !ownSlugs?.includes(slug));
  return [
    `# yaml-language-server: $schema=${schema}
# Modegate's policy. \`modegate check\` shows what each mode gets, and \`modegate serve\` reloads this file as you edit it.
`,
    ownSlugs && "# Your modes, read afresh whenever they change.\ninclude: [.roomodes]\n",
    envFile &&
      `# Holds the secrets that were in the client configs. Git ignores it, and the environment beats it.
envFile: ${envFile}
`,
    serversSection(findings),
    `# Roo Code's built-in modes. Each is served at /mcp/SLUG, and has every server until you narrow it:
#   allowedMcpServers: [${JSON.stringify(server)}]
#   deniedTools: [${JSON.stringify(`${server}/delete_*`)}]
#   readOnly: true
#   roots: [.]
customModes:
${indented(builtIn)}`,
    "# What /mcp serves.\ndefaultMode: code\n",
    `# With no auth, only this machine is served. \`modegate token NAME --mode SLUG\` prints an entry for a token.
# auth:
#   tokens: []
`,
  ]
    .filter(Boolean)
    .join("\n");
}
