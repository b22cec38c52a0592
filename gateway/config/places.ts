import type { RulePath } from "../../policies/decision.ts";
import { slugOf } from "./files/roomodes.ts";
import type { Place, Policy } from "./policy.ts";
import { at, entries, items, type Node } from "./tree.ts";

/** `file` is an index into `Places.files`. Line 0 marks a flag or a variable, which is written in no file. */
type PlaceTree = readonly [file: number, line: number, column: number, below?: Readonly<Record<string, PlaceTree>>];

/** Where each key was written. Each tree is JSON text, which is small, and crosses between threads in one copy. */
export interface Places {
  readonly files: readonly string[];
  readonly sections: ReadonlyMap<string, string>;
  readonly modes: ReadonlyMap<unknown, string>;
}

export function placesIn(root: Node): Places {
  const indexes = new Map<string, number>();
  const modes = at(root, "customModes");

  function treeOf(node: Node): PlaceTree {
    const { source, position, value } = node;
    const file = indexes.get(source.name) ?? indexes.size;
    indexes.set(source.name, file);
    const place = [file, position?.line ?? 0, position?.column ?? 0] as const;
    if (typeof value !== "object" || value === null || node === modes) return place;
    return [...place, Object.fromEntries([...value.entries()].map(([key, below]) => [key, treeOf(below)]))];
  }

  const textOf = (node: Node) => JSON.stringify(treeOf(node));
  return {
    sections: new Map([...entries(root)].map(([key, node]) => [key, textOf(node)])),
    modes: new Map(items(modes).map((mode) => [slugOf(mode), textOf(mode)])),
    files: [...indexes.keys()],
  };
}

function nearestIn(tree: PlaceTree, [key, ...rest]: readonly (string | number)[]): PlaceTree {
  const [, , , below = {}] = tree;
  const next = key !== undefined && Object.hasOwn(below, key) ? below[key] : undefined;
  return next ? nearestIn(next, rest) : tree;
}

export function locatorOf({ files, sections, modes }: Places): Policy["locate"] {
  const parsed = new Map<string, PlaceTree>();
  // The catalog keeps each tool's rule, which is looked up for the audit line of every call.
  const found = new WeakMap<RulePath, Place>();
  return (rule) => {
    const known = found.get(rule);
    if (known) return known;
    const [section, ...keys] = rule;
    const mode = section === "customModes" ? modes.get(keys[0]) : undefined;
    const text = mode ?? sections.get(String(section));
    if (text === undefined) return undefined;
    const tree: PlaceTree = parsed.get(text) ?? JSON.parse(text);
    parsed.set(text, tree);
    const [index, line, column] = nearestIn(tree, mode ? keys.slice(1) : keys);
    const file = files[index];
    if (file === undefined || line === 0) return undefined;
    const place = { file, line, column };
    found.set(rule, place);
    return place;
  };
}
