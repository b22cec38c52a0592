import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { exposeNames } from "../../policies/names.ts";
import { aServer } from "./rules.ts";

const item = (server, name, prefix = server) => ({ server: aServer({ name: server, prefix }), name });
const namesOf = (...items) => [...exposeNames(items, 46).keys()];
const six = (text) => createHash("sha256").update(text).digest("hex").slice(0, 6);

test("names that would clash or break a client are told apart by a hash of SERVER/NAME", () => {
  const long = "x".repeat(80);
  const cases = [
    [item("a", "search"), "a__search"],
    [item("b", "search"), "b__search"],
    [item("a", "b__c"), "a__b__c"],
    [item("a__b", "c"), `a__b__c_${six("a__b/c")}`],
    [item("s", "a.b"), `s__a_b_${six("s/a.b")}`],
    [item("s", "a_b"), "s__a_b"],
    [item("my server", "🔧", "p"), `p____${six("my server/🔧")}`],
    [item("s", "y".repeat(43)), `s__${"y".repeat(43)}`],
    [item("s", long), `s__${"x".repeat(36)}_${six(`s/${long}`)}`],
  ];
  expect([
    ...exposeNames(
      cases.map(([tool]) => tool),
      46,
    ),
  ]).toEqual(cases.map(([tool, name]) => [name, tool]));
});

test("under an empty prefix a name is verbatim, and gives way to a prefixed one", () => {
  const odd = `a.b/${"c".repeat(80)}`;
  const names = namesOf(item("bare", odd, ""), item("bare", "a__x", ""), item("a", "x"));
  expect(names).toEqual([odd, `a__x_${six("bare/a__x")}`, "a__x"]);
});

test("a server cannot take another's hashed name by spelling it out", () => {
  const name = `a__b__c_${six("a__b/c")}`;
  const table = exposeNames([item("a", name.slice(3)), item("a__b", "c")], 46);
  expect(table.get(name).server.name).toBe("a__b");
  expect(table.size).toBe(2);
});

test("a tool that is listed twice is exposed once", () => {
  expect(namesOf(item("a", "x"), item("a", "x"))).toEqual(["a__x"]);
});

test("every tool gets a legal name of its own, whatever the order and whatever unrelated server there is", () => {
  const word = fc.string({ unit: fc.constantFrom("a", "_", ".", "/"), minLength: 1, maxLength: 3 });
  const pairs = fc.uniqueArray(fc.tuple(word, word), {
    selector: (pair) => pair.join(" "),
    minLength: 10,
    maxLength: 60,
  });
  fc.assert(
    fc.property(pairs, fc.integer({ min: 8, max: 14 }), (list, maxLength) => {
      const items = list.map(([server, name]) => item(server, name));
      const table = exposeNames(items, maxLength);
      expect([...table.values()]).toEqual(items);
      const other = exposeNames([item("z", "a"), ...items.toReversed()], maxLength);
      for (const [name, tool] of table) {
        expect(name).toMatch(new RegExp(`^[\\w-]{1,${maxLength}}$`));
        expect(other.get(name)).toBe(tool);
      }
    }),
    { seed: 1, numRuns: 200 },
  );
});
