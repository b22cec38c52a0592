import { execFileSync } from "node:child_process";
import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { scratchFolder } from "../../../support/cleanup.ts";
import { needs } from "../../../support/programs.ts";
import { libraryOf } from "../fixtures/archives.ts";
import { orchard } from "../fixtures/orchard.ts";

// The moment between the check of a path and its opening cannot be hit from outside.
const beforeOpen = vi.hoisted(() => vi.fn());
vi.mock("node:fs", async (original) => {
  const fs = await original();
  const openSync = (...args) => {
    beforeOpen();
    return fs.openSync(...args);
  };
  return { ...fs, openSync };
});
afterEach(() => vi.unstubAllEnvs());

const outside = scratchFolder({ "secret.zim": orchard });
const denial = /^\.\.\.\w+\.zim\w* is outside the allowed directories\.$/;

test("a path outside is refused in the same words whether or not it exists", () => {
  const folder = scratchFolder();
  symlinkSync(outside, join(folder, "door"));
  const library = libraryOf(folder);
  for (const name of ["secret.zim", "absent.zim"]) {
    for (const path of [join(outside, name), `../${basename(outside)}/${name}`, `door/${name}`]) {
      expect(() => library.open(path)).toThrow(denial);
    }
  }
});

test("a sibling whose name begins with the allowed directory's is outside", () => {
  const parent = scratchFolder({ "zim/a.zim": orchard, "zim-other/b.zim": orchard });
  expect(() => libraryOf(join(parent, "zim")).open(join(parent, "zim-other/b.zim"))).toThrow(denial);
});

test("a link that leads out is neither listed nor opened, and one that stays inside is the same archive", () => {
  const folder = scratchFolder({ "real.zim": orchard });
  symlinkSync(join(outside, "secret.zim"), join(folder, "leak.zim"));
  symlinkSync(outside, join(folder, "door"));
  symlinkSync("real.zim", join(folder, "latest.zim"));
  const library = libraryOf(folder);
  expect(library.list()).toMatchObject([{ name: "real.zim" }]);
  expect(() => library.open("leak.zim")).toThrow(denial);
  expect(library.open("latest.zim").name).toBe("real.zim");
});

test("each part of a split archive must lie inside", () => {
  const folder = scratchFolder({ "cut.zimaa": orchard.subarray(0, 500) });
  writeFileSync(join(outside, "rest"), orchard.subarray(500));
  symlinkSync(join(outside, "rest"), join(folder, "cut.zimab"));
  expect(libraryOf(folder).list()).toEqual([]);
  expect(() => libraryOf(folder).open("cut.zim")).toThrow(denial);
});

test.each(["inner/secret.zim", "inner"])(
  "%s swapped for a link between the check and the opening is refused",
  (swapped) => {
    const folder = scratchFolder({ "inner/secret.zim": orchard });
    beforeOpen.mockImplementationOnce(() => {
      rmSync(join(folder, swapped), { recursive: true });
      symlinkSync(join(outside, swapped.slice("inner".length)), join(folder, swapped));
    });
    expect(() => libraryOf(folder).open(join(folder, "inner/secret.zim"))).toThrow(denial);
  },
);

test("an archive that is already open is refused once its directory is swapped for a link", () => {
  const folder = scratchFolder({ "secret.zim": orchard });
  const library = libraryOf(folder);
  library.open("secret");
  renameSync(folder, `${folder}-old`);
  symlinkSync(outside, folder);
  expect(() => library.open("secret")).toThrow(denial);
});

test("~ is expanded in directories and in paths", () => {
  vi.stubEnv("HOME", dirname(outside));
  const home = `~/${basename(outside)}`;
  expect(libraryOf(home).open(`${home}/secret.zim`).name).toBe("secret.zim");
});

test.runIf(needs("mkfifo"))("a named pipe or a folder with an archive's name is passed over at once", () => {
  const folder = scratchFolder();
  execFileSync("mkfifo", [join(folder, "pipe.zim")]);
  mkdirSync(join(folder, "folder.zim"));
  expect(libraryOf(folder).list()).toEqual([]);
});

test("archives of one name are told apart by their folders", () => {
  const library = libraryOf(scratchFolder({ "en/wiki.zim": orchard, "de/wiki.zim": orchard, "de/only.zim": orchard }));
  expect(library.list().map(({ name }) => name)).toEqual(["de/wiki.zim", "en/wiki.zim", "only.zim"]);
  expect(library.open("...en/wiki.zim").name).toBe("en/wiki.zim");
  expect(() => library.open("wiki")).toThrow("Choose from: de/wiki.zim, en/wiki.zim");
});
