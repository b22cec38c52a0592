import fc from "fast-check";
import { expect, test } from "vitest";
import { matchesPattern, matchesTool } from "../../policies/pattern.ts";

test("a star matches any run of characters, and all else only itself", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "b", "*", ".", "/", "\n"), maxLength: 6 });
  fc.assert(
    fc.property(text, text, (pattern, subject) => {
      const model = new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll("*", ".*")}$`, "s");
      expect(matchesPattern(pattern, subject)).toBe(model.test(subject));
    }),
    { seed: 1, numRuns: 5000 },
  );
});

test("many stars against a long near miss come to an end", () => {
  expect(matchesPattern(`${"*a".repeat(200)}*b*`, "a".repeat(100_000))).toBe(false);
});

test.each([
  ["files/*", "files", "a/.b", true],
  ["*/delete", "files", "repo/delete", true],
  ["*", "acme/billing", "pay", true],
  ["*/pay", "acme/billing", "pay", true],
  ["acme/billing/*", "acme/billing", "pay", true],
  ["acme/*/*", "acme/billing", "pay", true],
  ["acme/*", "acme/billing", "pay", false],
  ["*/billing*", "acme/billing", "pay", false],
  ["files/read", "*", "*", false],
])("%s on server %s and tool %s is %s", (pattern, server, tool, matches) => {
  expect(matchesTool(pattern, server, tool)).toBe(matches);
});
