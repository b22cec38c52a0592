import { PassThrough } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { idNearEnds, LineReader, LineWriter } from "../../../upstreams/protocol/lines.ts";

const SEEDED = { seed: 20260728, numRuns: 300 };
const chunkSizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 3000 })), {
  minLength: 1,
});

function read(text, sizes, maxBytes) {
  const seen = [];
  const reader = new LineReader({
    maxBytes: () => maxBytes,
    line: (line) => seen.push(line),
    oversize: (head, tail) => seen.push({ id: idNearEnds(head, tail) }),
  });
  const bytes = Buffer.from(text);
  for (let at = 0, turn = 0; at < bytes.length; at += sizes[turn++ % sizes.length]) {
    reader.push(bytes.subarray(at, at + sizes[turn % sizes.length]));
  }
  reader.flush();
  return seen;
}

test("however the chunks fall, each line comes out whole or is reported as too long", () => {
  const line = fc.string({ unit: fc.constantFrom("a", "é", "🙂", "\r", "\u2028"), maxLength: 20, size: "max" });
  fc.assert(
    fc.property(fc.array(line), chunkSizes, fc.nat(60), (lines, sizes, maxBytes) => {
      const expected = [...lines, "end"].map((text) => (Buffer.byteLength(text) > maxBytes ? {} : text));
      expect(read([...lines, "end"].join("\n"), sizes, maxBytes)).toEqual(expected);
    }),
    SEEDED,
  );
});

test("the id of a message that is too long is found at either end, and never in its payload", () => {
  const id = fc.oneof(fc.integer(), fc.uuid());
  const order = fc.shuffledSubarray(["jsonrpc", "id", "method", "params"], { minLength: 4 });
  fc.assert(
    fc.property(id, order, chunkSizes, fc.integer({ min: 1, max: 2000 }), (id, keys, sizes, maxBytes) => {
      const members = { jsonrpc: "2.0", id, method: "tools/call", params: { id: 1, text: "é".repeat(1500), a: 1 } };
      const text = JSON.stringify(Object.fromEntries(keys.map((key) => [key, members[key]])));
      expect(read(`${text}\n`, sizes, maxBytes)).toEqual([{ id }]);
    }),
    SEEDED,
  );
  expect(idNearEnds('{"method":"m","params":{"a":"...","id":7}}')).toBeUndefined();
});

test("the lines of one turn leave in one write, in order", async () => {
  const stream = new PassThrough({ objectMode: true });
  const writer = new LineWriter(stream);
  for (const line of ["a", "b"]) writer.write(line);
  await nextTurn();
  writer.write("c");
  await nextTurn();
  expect(await stream.end().toArray()).toEqual(["a\nb\n", "c\n"]);
});
