import { expect, test } from "vitest";
import { mergedCapabilities, oversizeCapabilities } from "../../../gateway/catalog/capabilities.ts";
import { parseJson, weightOf } from "../../../upstreams/protocol/json.ts";

const listOf = (item) => (count) => `{"sampling":{"a":[${Array(count).fill(item)}]}}`;

test.each([
  ["escaped characters", (count) => `{"sampling":{"a":"é${"\\u0001".repeat(count)}"}}`],
  ["long numbers", listOf("-1.2345678901234567e-300")],
  ["exact numbers", listOf("1.0")],
  ["empty objects", listOf("{}")],
])("capabilities of %s are refused exactly when they pass a limit", (_kind, textOf) => {
  const verdicts = new Set();
  for (let count = 1; count < 4000; count = Math.ceil(count * 1.1)) {
    const text = textOf(count);
    const isOver = text.length > 16_384 || weightOf(text) > 65_536;
    expect(oversizeCapabilities(parseJson(text)) !== undefined).toBe(isOver);
    verdicts.add(isOver);
  }
  expect([...verdicts]).toEqual([false, true]);
});

test("a server cannot declare an extension through a key named __proto__", () => {
  const capabilities = JSON.parse('{"tools":{},"extensions":{"__proto__":{"io.modelcontextprotocol/ui":{}}}}');
  expect(mergedCapabilities([{ greeting: { capabilities } }], ["tools", "resources"]).extensions).toBeUndefined();
});
