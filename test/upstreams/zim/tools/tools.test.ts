import { describe, expect, test } from "vitest";
import { writeArchive } from "../../../../upstreams/zim/sample/write-archive.ts";
import { scratchFolder } from "../../../support/cleanup.ts";
import { page } from "../fixtures/archives.ts";
import { connect, paths } from "../fixtures/clients.ts";
import { orchard, picture } from "../fixtures/orchard.ts";

const { call, refusal } = await connect([scratchFolder({ "orchard.zim": orchard })]);
const apple = { entry_path: "Apple" };

async function allPages(tool, args) {
  const found = [];
  let cursor;
  do {
    const result = await call(tool, { ...args, cursor });
    found.push(...result.results);
    cursor = result.next_cursor;
    expect(result.done).toBe(cursor === null);
  } while (cursor);
  return found;
}

describe("zim_search", () => {
  test("a snippet is the passage that holds the words, in any inflection", async () => {
    expect(await call("zim_search", { query: "branch prunes" })).toMatchObject({
      total: 1,
      results: [{ path: "Apple", title: "Apple", snippet: "Branches are pruned in winter." }],
    });
  });

  test.each([{}, { namespace: "content", content_type: "text/html" }])(
    "cursors and offsets page alike with %j",
    async (filter) => {
      const args = { query: "fruit", ...filter };
      const { results } = await call("zim_search", { ...args, limit: 100 });
      expect(results).toHaveLength(28);
      expect(await allPages("zim_search", { ...args, limit: 7 })).toEqual(results);
      expect((await call("zim_search", { ...args, offset: 25 })).results).toEqual(results.slice(25));
    },
  );

  test.each([
    [{ query: " " }, "bad_query"],
    [{ query: "fruit zebra" }, "0_hits"],
    [{ query: "fruit", content_type: "image/png" }, "0_hits"],
    [{ query: "fruit", namespace: "Q" }, "bad_namespace"],
  ])("%j gives an empty page and the reason", async (args, reason) => {
    expect(await call("zim_search", args)).toMatchObject({ results: [], done: true, _meta: { reason } });
  });

  test.each([
    ["creme BRULEE", { path: "Crème_brûlée", score: 1, match_type: "direct" }],
    ["malus", { path: "Apple", match_type: "redirect", pre_redirect_path: "Malus" }],
    ["orhcard", { path: "Orchard", match_type: "typo_corrected" }],
  ])("title mode finds %s", async (query, row) => {
    expect((await call("zim_search", { query, mode: "title" })).results).toMatchObject([row]);
  });

  test("suggestions complete titles, and offer no images", async () => {
    expect((await call("zim_search", { query: "app", mode: "suggest" })).results).toEqual([
      { text: "Apple", path: "Apple", type: "title_start_match" },
    ]);
  });

  test("an archive without an index says that only titles were searched", async () => {
    const bare = await connect([scratchFolder({ "bare.zim": writeArchive([page("Red apple", "crisp")]) })]);
    expect(await bare.call("zim_search", { query: "apple" })).toMatchObject({
      results: [{ path: "Red_apple" }],
      _meta: { reason: "no_xapian_index", hint: expect.stringContaining("only titles") },
    });
  });
});

describe("zim_get", () => {
  test.each(["Malus", "apple", "A/Apple", "%41pple"])("%s leads to the article, and says so", async (entry_path) => {
    const result = await call("zim_get", { entry_path });
    expect(result).toMatchObject({ path: "Apple", requested_path: entry_path, content_type: "text/html" });
    expect(result.content).toContain("| Name | Taste |\n| --- | --- |\n| Early | Sharp |");
  });

  test("a long article is cut at 100,000 characters, and its parts join up without a broken character", async () => {
    const read = (args) => call("zim_get", { entry_path: "Long_read", ...args });
    expect((await read())._meta).toMatchObject({ truncated: true, more_at_offset: 100_000 });
    let joined = "";
    for (let offset = 0; offset !== undefined; ) {
      const { content, _meta } = await read({ content_offset: offset, max_content_length: 5018 });
      expect(content.isWellFormed()).toBe(true);
      joined += content.replace(/\n\n\*Truncated at .*/, "");
      offset = _meta.more_at_offset;
    }
    expect(joined).toBe((await read({ max_content_length: 200_000 })).content);
  });

  test("the views give a summary, a tree of headings and the structure", async () => {
    expect(await call("zim_get", { entry_path: "Long_read", view: "summary" })).toMatchObject({
      word_count: 200,
      is_truncated: true,
    });
    const care = { section_id: "Care", children: [{ section_id: "winter-pruning" }] };
    expect(await call("zim_get", { ...apple, view: "toc" })).toMatchObject({
      toc: [{ text: "Apple", children: [care, { section_id: "сорта-яблок" }] }],
      heading_count: 4,
      max_depth: 3,
    });
    expect((await call("zim_get", { ...apple, view: "structure" })).sections[2]).toEqual({
      title: "Winter pruning",
      level: 3,
      content_preview: "Branches are pruned in winter.",
    });
  });

  test("the main page, plain text and bytes can be read", async () => {
    expect((await call("zim_get", { main_page: true })).path).toBe("Orchard");
    expect((await call("zim_get", { entry_path: "notes/a b.txt" })).content).toBe("Plain notes");
    const image = { entry_path: "apple.png", binary: true };
    expect(await call("zim_get", image)).toMatchObject({ mime_type: "image/png", data: picture.toString("base64") });
    expect(await call("zim_get", { ...image, max_content_length: 7 })).toMatchObject({
      size: 8,
      data: null,
      truncated: true,
    });
  });

  test("a batch reports each entry by itself", async () => {
    expect(await call("zim_get", { entry_paths: ["Pear", "Quince"] })).toMatchObject({
      succeeded: 1,
      failed: 1,
      results: [
        { content: expect.stringContaining("ripens") },
        { index: 1, error: expect.stringContaining("not found") },
      ],
    });
  });
});

test("zim_get_section gives a section with or without its subsections, and names the nearest id on a miss", async () => {
  const own = "## Care\n\nTrees in an orchard need light, as a pear does.";
  expect(await call("zim_get_section", { ...apple, section_id: "Care" })).toMatchObject({
    parent_id: "apple",
    content_markdown: `${own}\n\n### Winter pruning\n\nBranches are pruned in winter.`,
  });
  expect(
    (await call("zim_get_section", { ...apple, section_id: "care", include_subsections: false })).content_markdown,
  ).toBe(own);
  expect(await refusal("zim_get_section", { ...apple, section_id: "Core" })).toMatchObject({
    operation: "section_not_found",
    closest_match: "Care",
    available_section_ids_total: 4,
  });
});

test.each(["page", "walk"])("zim_browse in %s mode lists each entry once, and assets only on request", async (mode) => {
  const args = { namespace: "c", mode };
  const whole = await call("zim_browse", args);
  expect([whole.total, whole.results.length, paths(whole).includes("apple.png")]).toEqual([34, 34, false]);
  expect(await allPages("zim_browse", { ...args, limit: 3 })).toEqual(whole.results);
  expect(paths(await call("zim_browse", { ...args, offset: 33 }))).toEqual(["notes/a b.txt"]);
  expect(paths(await call("zim_browse", { ...args, offset: 33, include_assets: true }))).toEqual([
    "apple.png",
    "notes/a b.txt",
  ]);
});

test("zim_metadata gives text metadata, exact totals and the indexes", async () => {
  const result = await call("zim_metadata");
  expect(Object.keys(result.metadata)).toEqual(["Counter", "Title"]);
  expect(result.namespaces.map(({ letter, total }) => letter + total)).toEqual(["C35", "M3", "W1", "X1"]);
  expect(result.index_capabilities).toEqual({ has_fulltext_index: true, has_title_index: false });
  expect(result.counter_breakdown).toEqual({ "text/html; charset=utf-8": 31, "image/png": 1 });
});

describe("zim_links", () => {
  test("outbound links are sorted into kinds, and scripts are dropped", async () => {
    expect(await call("zim_links", { ...apple, kind: "external" })).toMatchObject({
      results: [{ url: "https://example.org/cider", text: "Cider", domain: "example.org" }],
      category_totals: { internal: 6, external: 1, media: 1, anchor: 1 },
    });
    expect(await allPages("zim_links", { ...apple, limit: 4 })).toHaveLength(6);
  });

  test("related articles are counted past redirects, and leave out the page itself", async () => {
    expect((await call("zim_links", { ...apple, direction: "related" })).results).toMatchObject([
      { path: "Pear", mention_count: 2 },
      { path: "Orchard", mention_count: 1 },
    ]);
  });

  test("inbound links include those through a redirect", async () => {
    expect(await allPages("zim_links", { ...apple, direction: "inbound", limit: 1 })).toEqual([
      { path: "Pear", title: "Pear", inbound_degree: 2, anchor_text: "apple" },
      { path: "Orchard", title: "Orchard", inbound_degree: 1, anchor_text: "apples" },
    ]);
  });
});
