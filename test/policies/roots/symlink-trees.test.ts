import {
  appendFileSync,
  lstatSync,
  mkdirSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { checkArguments, checkUri } from "../../../policies/roots/check.ts";
import { aTree } from "../folders.ts";
import { aMode, aServer } from "../rules.ts";

const name = fc.constantFrom("root", "root-2", "a", "b é");
const step = fc.oneof({ arbitrary: name, weight: 4 }, fc.constant(".."));
const pathOf = (segment, maxLength) =>
  fc
    .tuple(fc.constantFrom("root", "root", "root-2"), fc.array(segment, { maxLength }))
    .map(([first, rest]) => [first, ...rest].join("/"));
const entry = fc.record({
  kind: fc.constantFrom("folder", "file", "absolute link", "relative link"),
  path: pathOf(name, 2),
  target: pathOf(step, 2),
});

const attempt = (action) => {
  try {
    return action();
  } catch {
    return undefined;
  }
};

/** Gives the symlinks. Entries that clash are left out, and none is made through a symlink, so nothing lands outside the tree. */
function grow(top, entries) {
  for (const folder of ["root", "root-2"]) mkdirSync(join(top, folder), { recursive: true });
  const taken = [];
  for (const { kind, path, target } of entries) {
    if (taken.some((leaf) => `${path}/`.startsWith(`${leaf}/`))) continue;
    const place = join(top, path);
    mkdirSync(kind === "folder" ? place : dirname(place), { recursive: true });
    if (attempt(() => statSync(place))) continue;
    if (kind === "file") writeFileSync(place, "");
    else symlinkSync(`${kind === "absolute link" ? top : relative(dirname(place), top)}/${target}`, place);
    taken.push(path);
  }
  return taken.filter((path) => lstatSync(join(top, path)).isSymbolicLink());
}

/** The kernel is the judge: where a server that checks nothing would end up, making the file if need be. */
function reach(path, base) {
  const existing = attempt(() => realpathSync.native(path));
  if (existing || !attempt(() => realpathSync.native(dirname(path)))?.startsWith(base)) return existing;
  attempt(() => appendFileSync(path, ""));
  const made = attempt(() => realpathSync.native(path));
  if (made) rmSync(made);
  return made;
}

test("in random trees no allowed path leads outside the roots, and no ordinary path inside is denied", () => {
  const base = aTree();
  const seen = { trees: 0, allowedThroughLink: 0, deniedThroughLink: 0, ordinary: 0 };
  const trees = fc.array(entry, { minLength: 6, maxLength: 14 });
  const paths = fc.array(pathOf(step, 3), { minLength: 30, maxLength: 30 });

  fc.assert(
    fc.property(trees, paths, (entries, asked) => {
      // Deep enough that no run of `..` climbs out of the test's own folder.
      const top = join(base, `${seen.trees++}/1/2/3/4/5`);
      const root = join(top, "root");
      const links = grow(top, entries);
      const scope = { mode: aMode({ roots: [root] }), server: aServer(), clientRoots: undefined, protectedFiles: [] };
      const staysInside = (path) =>
        expect(`${reach(path, base) ?? root}/`.slice(0, root.length + 1), path).toBe(`${root}/`);

      for (const text of asked) {
        const path = `${top}/${text}`;
        const decision = checkArguments(scope, "write", { path });
        if (decision.allowed) staysInside(decision.arguments.path);
        if (checkUri(scope, `file://${encodeURI(path)}`).allowed) staysInside(path);

        if (!`${join(text)}/`.startsWith("root/")) continue;
        if (links.some((link) => `${join(text)}/`.startsWith(`${link}/`))) {
          seen[decision.allowed ? "allowedThroughLink" : "deniedThroughLink"]++;
        } else {
          expect(decision.arguments, path).toEqual({ path: join(path) });
          seen.ordinary++;
        }
      }
    }),
    { seed: 20260728, numRuns: 150 },
  );
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(100);
});
