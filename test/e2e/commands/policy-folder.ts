import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { scratchFolder } from "../../support/cleanup.ts";
import { runCli, writePolicy } from "../../support/gateway.ts";
import { plainServer } from "../../support/plain-server.ts";

const script = fileURLToPath(new URL("../../fixtures/scripts/changing-tools.mjs", import.meta.url));

export const tool = (name, rest = {}) => ({ name, inputSchema: { type: "object" }, ...rest });
export const withPaths = (...names) => ({
  inputSchema: { type: "object", properties: Object.fromEntries(names.map((name) => [name, { type: "string" }])) },
});
export const readOnly = { annotations: { readOnlyHint: true } };

/** A server whose tools the test can replace: see the script for `needs` and `CAPABILITIES`. */
export async function changingServer(tools) {
  const toolsFile = join(scratchFolder(), "tools.json");
  const offer = (offered) => writeFileSync(toolsFile, JSON.stringify(offered));
  offer(tools);
  return { ...(await plainServer({ script, toolsFile })), offer };
}

/** A folder with a policy, to run commands in. */
export function policyFolder(policy, env = {}) {
  const folder = scratchFolder();
  const file = writePolicy(folder, policy);
  const run = (...args) => runCli(args, { cwd: folder, env });
  return {
    folder,
    run,
    async json(...args) {
      const { code, stdout } = await run(...args, "--json");
      return { code, ...JSON.parse(stdout) };
    },
    /** The number of the policy's first line that holds the text. */
    lineOf: (text) =>
      readFileSync(file, "utf8")
        .split("\n")
        .findIndex((line) => line.includes(text)) + 1,
  };
}
