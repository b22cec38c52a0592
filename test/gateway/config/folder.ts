import { stringify } from "yaml";
import { loadPolicy } from "../../../gateway/config/load.ts";
import { PolicyError } from "../../../gateway/config/problems.ts";
import { anonymous } from "../../../policies/callers/caller.ts";
import { scratchFolder } from "../../support/cleanup.ts";

function fileText(name, content) {
  if (typeof content === "string" || Buffer.isBuffer(content)) return content;
  return name.endsWith(".yaml") ? stringify(content) : JSON.stringify(content, null, 2);
}

/** A temporary folder with these files. An object is written as YAML or JSON, by its file's name. */
export function folderWith(files = {}) {
  const texts = Object.entries(files).map(([name, content]) => [name, fileText(name, content)]);
  return scratchFolder(Object.fromEntries(texts));
}

/** Loads `policy` as the modegate.yaml of a new folder, which the result gives as `folder`. */
export async function load(policy, { files = {}, ...source } = {}) {
  const cwd = folderWith({ ...(policy !== undefined && { "modegate.yaml": policy }), ...files });
  return { ...(await loadPolicy({ configFiles: [], cwd, env: {}, flags: {}, ...source })), folder: cwd };
}

/** The lines of the refusal, or none if the policy loads. */
export async function errorsOf(policy, source?) {
  try {
    await load(policy, source);
    return [];
  } catch (error) {
    if (error instanceof PolicyError) return error.message.split("\n");
    throw error;
  }
}

export const endpointOf = (policy, name, caller = anonymous) => policy.servers.get(name).endpointFor(caller);

export const oneServer = { mcpServers: { files: { command: "node" } } };
export const oneServerText = "mcpServers:\n  files: { command: node }\n";
