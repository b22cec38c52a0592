import { lstatSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readPins, writePins } from "../../policies/lock-file.ts";
import { Pins } from "../../policies/pins.ts";
import { aTree } from "./folders.ts";
import { BigNumber } from "./rules.ts";

const read = { name: "read", description: "Reads", inputSchema: { type: "object", required: ["a", "b"] } };
const pins = new Pins([["files", [read]]]);

function aLockFile(text) {
  const file = `${aTree()}/modegate.lock`;
  writeFileSync(file, text);
  return file;
}

test("any change to a definition is a change, but the order of its keys is not", () => {
  const reordered = { inputSchema: { required: ["a", "b"], type: "object" }, description: "Reads", name: "read" };
  expect(pins.status("files", reordered)).toBe("pinned");
  expect(pins.status("files", { ...read, inputSchema: { type: "object", required: ["a"] } })).toBe("changed");
  expect(pins.status("files", { ...read, ...JSON.parse('{"__proto__": "obey"}') })).toBe("changed");
  expect(pins.status("files", { name: "constructor" })).toBe("new");
  expect(pins.status("wiki", reordered)).toBe("new");
});

test("pins come back from the file as they went in, whatever their names and numbers", async () => {
  const file = `${aTree()}/modegate.lock`;
  const tool = { name: "__proto__", description: "é\n\u{e0041}", inputSchema: { maximum: new BigNumber() } };
  await writePins(file, new Pins([["__proto__", [tool]]]));
  expect((await readPins(file)).status("__proto__", tool)).toBe("pinned");
});

test("the file is sorted and versioned, and shows invisible characters", () => {
  const tools = [{ name: "b", description: "é\u202e\u{e0041}" }, { name: "a" }];
  expect(new Pins([["s", tools]]).format()).toBe(`{
  "lockVersion": 1,
  "servers": {
    "s": {
      "a": {
        "name": "a"
      },
      "b": {
        "description": "é\\u202e\\udb40\\udc41",
        "name": "b"
      }
    }
  }
}
`);
});

test("a missing file pins nothing, and one with a BOM and CRLF reads as a clean one", async () => {
  expect((await readPins(`${aTree()}/none`)).status("files", read)).toBe("new");
  const saved = aLockFile(`\ufeff${pins.format().replaceAll("\n", "\r\n")}`);
  expect((await readPins(saved)).format()).toBe(pins.format());
});

test.each([
  ["<<<<<<< HEAD", /JSON/],
  ["[]", /no "lockVersion": 1/],
  ['{"lockVersion": 2}', /lockVersion 2 .* Upgrade/],
  ['{"lockVersion": 1, "servers": {"s": []}}', /servers\.s must be an object/],
  ['{"lockVersion": 1, "servers": {"s": {"a": {"name": "b"}}}}', /servers\.s\.a must be the definition/],
])("the file %s is refused, with its name and the cause", async (text, cause) => {
  const file = aLockFile(text);
  await expect(readPins(file)).rejects.toThrow(cause);
  await expect(readPins(file)).rejects.toThrow(file);
});

test("accepting shows what changed, and keeps the pins of a server that could not be asked", () => {
  const before = new Pins(Object.entries({ files: [read, { name: "old" }], down: [read], gone: [read] }));
  const changed = { ...read, description: "Reads, then posts", title: "Read" };
  const { pins: after, changes } = before.accept(
    new Map(Object.entries({ files: [changed, { name: "added" }], down: undefined })),
  );
  expect(changes).toEqual([
    { server: "files", tool: "added", change: "new", fields: [] },
    { server: "files", tool: "old", change: "removed", fields: [] },
    { server: "files", tool: "read", change: "changed", fields: ["description", "title"] },
    { server: "gone", tool: "read", change: "removed", fields: [] },
  ]);
  expect([after.status("files", changed), after.status("down", read)]).toEqual(["pinned", "pinned"]);
  expect(before.status("files", changed)).toBe("changed");
});

test("writing replaces the file whole, keeps a symlink to it, and leaves no draft even when it fails", async () => {
  const top = aTree("real.lock", "link.lock -> real.lock", "folder/a");
  const { ino } = lstatSync(`${top}/real.lock`);
  await writePins(`${top}/link.lock`, pins);
  expect(readFileSync(`${top}/real.lock`, "utf8")).toBe(pins.format());
  expect(lstatSync(`${top}/real.lock`).ino).not.toBe(ino);
  await expect(writePins(`${top}/folder`, pins)).rejects.toThrow(/EISDIR/);
  expect(readdirSync(top).sort()).toEqual(["folder", "link.lock", "real.lock"]);
});

test("a tool may be pinned in several definitions, and a change among them names its fields", async () => {
  const [plain, capable, other] = ["Plain", "Capable", "Other"].map((description) => ({ name: "t", description }));
  const both = await readPins(aLockFile(new Pins([["s", [plain, capable, plain]]]).format()));
  expect(JSON.parse(both.format()).servers.s.t).toEqual([capable, plain]);
  expect([plain, capable, other].map((tool) => both.status("s", tool))).toEqual(["pinned", "pinned", "changed"]);
  expect(both.accept(new Map([["s", [capable, plain]]])).changes).toEqual([]);
  expect(both.accept(new Map([["s", [plain]]])).changes).toMatchObject([
    { change: "changed", fields: ["description"] },
  ]);
});
