import { basename, dirname } from "node:path";
import type { Problems } from "../problems.ts";
import { at, type Node, type Origin, type Source } from "../tree.ts";
import { translateClientKeys } from "./clients.ts";
import { shownName } from "./paths.ts";
import { translateModes } from "./roomodes.ts";
import { readText } from "./text.ts";
import { TreeBuilder, Unreadable } from "./tree-builder.ts";
import { readYaml } from "./yaml.ts";

/** A client that keeps its config in one of these starts servers in the project above it. */
const clientFolders = new Set([".roo", ".vscode", ".cursor", ".gemini", ".claude", ".windsurf"]);

const isNamedYaml = (file: string) => /\.ya?ml$/i.test(file);

function sourceOf(file: string, cwd: string, included: boolean): Source {
  const folder = dirname(file);
  return {
    name: shownName(file, cwd),
    folder: clientFolders.has(basename(folder)) && !isNamedYaml(file) ? dirname(folder) : folder,
    kind: isNamedYaml(file) && !included ? "policy" : "borrowed",
  };
}

/** A section with all of its lines commented out is still there: `auth:` alone admits nobody. */
function fillEmptySections(root: Node): void {
  const maps = ["server", "mcpServers", "servers", "auth", "cors", "audit", "limits"].map((key) => at(root, key));
  const lists = [at(root, "include"), at(root, "customModes"), at(root, "tests"), at(root, "auth", "tokens")];
  for (const node of maps) if (node?.value === null) node.value = new Map();
  for (const node of lists) if (node?.value === null) node.value = [];
}

/** One file in Modegate's own spelling, or undefined if it could not be read. */
export async function readLayer(
  file: string,
  { cwd, includedAt, problems }: { cwd: string; includedAt?: Origin; problems: Problems },
): Promise<Node | undefined> {
  const source = sourceOf(file, cwd, includedAt !== undefined);
  const text = readText(file);
  if (typeof text !== "string") {
    problems.error(includedAt ?? { source, key: "" }, `${includedAt ? source.name : "the file"} ${text.failure}`);
    return undefined;
  }

  const json = (isNamedYaml(file) ? /^\s*(\/[/*]|\{\s*["/])/ : /^\s*(\/[/*]|\{)/).test(text);
  const read = json ? (await import("./json.ts")).readJson : readYaml;
  const builder = new TreeBuilder(text, source, problems);
  try {
    const root = read(text, builder);
    if (root.value === null) {
      problems.warn(root, "the file is empty");
      root.value = new Map();
    }
    if (!(root.value instanceof Map)) {
      builder.fail(root, "expected a map, with keys such as mcpServers and customModes");
    }
    fillEmptySections(root);
    translateClientKeys(root, { json, gemini: basename(dirname(file)) === ".gemini" }, problems);
    translateModes(root, problems);
    return root;
  } catch (error) {
    if (error instanceof Unreadable) return undefined;
    throw error;
  }
}
