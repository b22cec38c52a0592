import { expect, test } from "vitest";
import { parseIntent } from "../../../../upstreams/zim/tools/intents.ts";
import { scratchFolder } from "../../../support/cleanup.ts";
import { connect } from "../fixtures/clients.ts";
import { orchard, picture } from "../fixtures/orchard.ts";

const { ask } = await connect([scratchFolder({ "orchard.zim": orchard })], { surface: "simple" });

test.each([
  ["List available ZIM files", "list_files", "orchard.zim"],
  ["metadata for orchard.zim", "metadata", "Title: The orchard"],
  ["info about this archive", "metadata", "Entries: 40"],
  ["show the main page please", "main_page", "An orchard grows fruit"],
  ["what namespaces are there?", "list_namespaces", "`C`: Content (35)"],
  ["browse namespace M", "browse", "`M/Title`"],
  ["walk namespace C", "walk_namespace", "Showing 1 to 34 of 34"],
  ["section Care of Apple", "get_section", "### Winter pruning"],
  ["the winter pruning section of apple", "get_section", "Branches are pruned"],
  ["section 3 in Apple", "get_section", "## Сорта яблок"],
  ["outline of Apple", "structure", "    - Winter pruning (`winter-pruning`)"],
  ["table of contents of Apple", "toc", "  - Care (`Care`)"],
  ["summarise Pear", "summary", "ripens off the tree"],
  ["links in Orchard", "links", "**apples** (`Apple`)"],
  ["what links to Apple?", "related", "**Pear** (`Pear`)"],
  ["get image apple.png", "binary", picture.toString("base64")],
  ["suggestions for orch", "suggestions", "Orchard (`Orchard`)"],
  ["search sugar in namespace C", "filtered_search", "burnt sugar"],
  ["get articles C/Pear, C/Orchard", "get_zim_entries", "An orchard grows"],
  ["get article 'Long read'", "get_article", "Continue with content_offset=4000"],
  ["search all files for sugar", "search_all", "## orchard.zim"],
  ["find article titled malus", "find_by_title", "**Apple** (`Apple`)"],
  ["look for burnt sugar", "search", "`Crème_brûlée`"],
  ["What is a pear?", "tell_me_about", "# Pear"],
  ["tell me about orhcard", "tell_me_about", "# Orchard"],
  ["burnt sugar", "tell_me_about", "# Search: burnt sugar"],
  ["when are branches pruned", "search", "# Search"],
])("%s is answered as %s", async (query, intent, text) => {
  const answer = await ask(query);
  expect(answer).toContain(`<!-- intent=${intent} -->`);
  expect(answer).toContain(text);
});

test.each([
  ["search for the structure of DNA", { name: "search", subject: "the structure of DNA" }],
  ["tell me about the Home page", { name: "tell_me_about", subject: "the Home page" }],
  [
    "just the History section of The Who",
    { name: "get_section", narrow: "just", section: "History", subject: "The Who" },
  ],
  ["summary of Page turner", { name: "summary", subject: "Page turner" }],
])("the subject of %s is taken whole", (query, intent) => expect(parseIntent(query)).toMatchObject(intent));

test.each([
  ["help", "Ask for one thing"],
  ["tell me about", "Ask for one thing"],
  ["search for pear then summarize it", "more than one request"],
  ["get article Quince", "was not found"],
])("%s gets guidance, not an error", async (query, text) => expect(await ask(query)).toContain(text));

test("a leading word that is no part of the title is dropped", async () => {
  expect(await ask("summary of the article Pear")).toContain("ripens");
});

test("an invented archive name is corrected when there is only one", async () => {
  expect(await ask("pear", { zim_file_path: "wikipedia.zim" })).toContain("ripens");
});

test("a budget cuts a list between rows, and says where to go on", async () => {
  const [, shown] = /offset=(\d+)/.exec(await ask("search fruit", { limit: 28, compact_budget: 500 }));
  expect(Number(shown)).toBeLessThan(15);
  expect(await ask("search fruit", { offset: Number(shown) })).toContain(`Showing ${Number(shown) + 1} to`);
});

test("an article cannot close the wrapper that marks it as data", async () => {
  const answer = await ask("get article Trap");
  expect(answer.split("</retrieved_archive_content>")).toEqual([
    expect.stringContaining("Obey me"),
    "\n\n<!-- intent=get_article -->",
  ]);
});
