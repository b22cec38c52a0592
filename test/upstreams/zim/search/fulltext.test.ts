import { expect, test } from "vitest";
import { writeArchive } from "../../../../upstreams/zim/sample/write-archive.ts";
import { readSortableId, sortableId } from "../../../../upstreams/zim/search/encoding.ts";
import { searchText } from "../../../../upstreams/zim/search/fulltext.ts";
import { words } from "../../../../upstreams/zim/search/terms.ts";
import { indexed, indexOf, open, page, seeded } from "../fixtures/archives.ts";

const found = async (archive, query) => (await searchText(archive, query, { offset: 0, limit: 10 })).paths;

test("every page of a search equals BM25 worked out over all documents", async () => {
  const random = seeded(3);
  const word = () => `w${random(1 + random(1 + random(300)))}`;
  const texts = Array.from({ length: 3000 }, (_, n) => [`${n}`, ...Array.from({ length: 1 + random(60) }, word)]);
  texts[1500].push(...Array(400).fill("w1"));
  const archive = open(indexed(texts.map(([name, ...body]) => page(name, body.join(" ")))));
  const mean = texts.flat().length / texts.length;

  for (let round = 0; round < 80; round++) {
    const terms = Array.from({ length: 1 + random(3) }, word);
    const weights = terms.map((term) => {
      const holders = texts.filter((text) => text.includes(term)).length;
      const ratio = (texts.length - holders + 0.5) / (holders + 0.5);
      return Math.log(ratio < 2 ? ratio / 2 + 1 : ratio);
    });
    const score = (text) =>
      terms.reduce((sum, term, at) => {
        const count = text.filter((other) => other === term).length;
        return sum + (weights[at] * 2 * count) / (0.5 + 0.5 * Math.max(text.length / mean, 0.5) + count);
      }, 0);
    const scores = texts
      .filter((text) => terms.every((term) => text.includes(term)))
      .map(score)
      .sort((one, other) => other - one);
    const offset = random(3) * 10;
    const hits = await searchText(archive, terms.join(" "), { offset, limit: 10 });
    expect(hits.total).toBe(scores.length);
    expect(hits.paths.map((path) => score(texts[path]))).toEqual(
      scores.slice(offset, offset + 10).map((value) => expect.closeTo(value, 9)),
    );
  }
});

test("a query is folded and stemmed in the index's language", async () => {
  const sources = [page("Haus", "Die Häuser am Fluss"), page("Baum", "Bäume")];
  expect(await found(open(writeArchive([...sources, indexOf(sources, "deu")])), "HAUSES flüsse")).toEqual(["Haus"]);
  expect(await found(open(writeArchive([...sources, indexOf(sources, "=en")])), "hauses")).toEqual([]);
});

test("Chinese is found without spaces", async () => {
  expect(await found(open(indexed([page("One", "北京是中国的首都"), page("Two", "国中")])), "中国")).toEqual(["One"]);
});

test.each([
  ["Don’t AT&T", ["don't", "at&t"]],
  ["C++ c# a+b", ["c++", "c#", "a", "b"]],
  ["3.14 1,000 a.b well-known", ["3.14", "1,000", "a", "b", "well", "known"]],
  ["zero\u200bwidth abc東京x", ["zerowidth", "abc", "東京", "x"]],
])("%s is cut into libzim's words", (text, expected) => expect(words(text)).toEqual(expected));

test.each([
  [1, "0001"],
  [32767, "7fff"],
  [32768, "808000"],
  [4194304, "c0400000"],
  [536870912, "e020000000"],
])("document %i has the key %s", (id, hex) => {
  expect([sortableId(id).toString("hex"), readSortableId(Buffer.from(hex, "hex"))]).toEqual([hex, id]);
});

const pages = [page("Red apple", "crisp"), page("Pear", "like an apple")];
const index = indexOf(pages);
test.each([
  ["is missing", []],
  ["is empty", [indexOf([])]],
  ["has an unknown format", [{ ...index, content: "Xapian Chert" }]],
  ["is damaged", [{ ...index, content: Buffer.from(index.content).fill(0xff, 2048) }]],
])("a search falls back to titles when the index %s", async (problem, extra) => {
  expect(await searchText(open(writeArchive([...pages, ...extra])), "apple", { offset: 0, limit: 10 })).toMatchObject({
    paths: ["Red_apple"],
    indexProblem: expect.stringContaining(problem),
  });
});
