import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson, parseJson, stringifyJson, TooDeepError } from "../../../upstreams/protocol/json.ts";

const SEEDED = { seed: 20260728, numRuns: 500 };

const number = fc.oneof(
  fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,24})?([eE][+-]?\d{1,3})?$/),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
  fc.constantFrom("1e+99", "2e+99", "9.999999999999999e+98", "1.0", "-0"),
);
const tricky = fc.constantFrom('"', "\\", "[", "{", "}", "1.0", "9007199254740993", "$1", "\ud800", "é");
const string = fc.array(tricky, { maxLength: 5 }).map((parts) => parts.join(""));

/** Compact JSON text, with its depth. Keys are no integers, which objects would reorder. */
const { value: document } = fc.letrec((tie) => {
  const nest = (open, close, members) => ({
    text: open + members.map(({ text }) => text).join() + close,
    depth: 1 + Math.max(0, ...members.map(({ depth }) => depth)),
  });
  const keyed = (member, key) => ({ ...member, text: `${JSON.stringify(`k${key}`)}:${member.text}` });
  return {
    value: fc.oneof(
      { maxDepth: 4 },
      fc
        .oneof(number, string.map(JSON.stringify), fc.constantFrom("true", "false", "null"))
        .map((text) => ({ text, depth: 0 })),
      fc.array(tie("value"), { maxLength: 3 }).map((items) => nest("[", "]", items)),
      fc
        .uniqueArray(fc.tuple(tie("value"), string), { maxLength: 3, selector: ([, key]) => key })
        .map((members) => members.map(([member, key]) => keyed(member, key)))
        .map((members) => nest("{", "}", members)),
    ),
  };
});

test("any document comes back as it was written, digit for digit", () => {
  fc.assert(
    fc.property(document, ({ text }) => void expect(stringifyJson(parseJson(text))).toBe(text)),
    SEEDED,
  );
});

test("the platform's own writer sees plain numbers", () => {
  fc.assert(
    fc.property(document, ({ text }) => {
      expect(JSON.stringify(parseJson(text))).toBe(JSON.stringify(JSON.parse(text)));
    }),
    SEEDED,
  );
});

test("a damaged document is refused exactly when JSON.parse refuses it", () => {
  const accepts = (parse, text) => {
    try {
      parse(text);
      return true;
    } catch {
      return false;
    }
  };
  const patch = fc.constantFrom("", '"', "\\", "-", ".", "e", "0", "1.0", ",", ":", " ");
  fc.assert(
    fc.property(document, fc.nat(), fc.nat(4), patch, ({ text }, place, removed, inserted) => {
      const at = place % text.length;
      const damaged = text.slice(0, at) + inserted + text.slice(at + removed);
      expect(accepts(parseJson, damaged)).toBe(accepts(JSON.parse, damaged));
    }),
    { ...SEEDED, numRuns: 3000, examples: [[{ text: '{"k":1}' }, 1, 3, "1.0"]] },
  );
});

test("depth counts brackets outside strings, up to the limit and no further", () => {
  fc.assert(
    fc.property(document, ({ text, depth }) => {
      expect(() => parseJson(`[${text}]`, depth + 1)).not.toThrow();
      expect(() => parseJson(`[${text}]`, depth)).toThrow(TooDeepError);
    }),
    SEEDED,
  );
});

test("canonical text ignores the order of keys, and tells big numbers apart", () => {
  const canonical = (text) => canonicalJson(parseJson(text));
  expect(canonical('{"b":[{"y":1,"x":2}],"a":1}')).toBe(canonical('{"a":1,"b":[{"x":2,"y":1}]}'));
  expect(canonical("[9007199254740993]")).not.toBe(canonical("[9007199254740992]"));
});
