import type { Archive } from "../archive/archive.ts";
import type { Item } from "../archive/entry.ts";
import type { Library } from "../archive/library.ts";
import { readArticle } from "../render/article.ts";
import { collapse } from "../render/html.ts";
import { escapeText, fence } from "../render/inline.ts";
import { linkTarget } from "../render/links.ts";
import { matchTitles, matchTypos } from "../search/titles.ts";
import { browse } from "./browse.ts";
import { getBatch, mainPageOf } from "./get.ts";
import { type Intent, type IntentName, unquote } from "./intents.ts";
import { outboundLinks, relatedArticles } from "./links.ts";
import { findItem } from "./lookup.ts";
import { listNamespaces, readMetadata } from "./metadata.ts";
import { searchArchive, searchLibrary } from "./search-text.ts";
import { findByTitle, suggest } from "./search-titles.ts";
import { sectionView } from "./section.ts";
import { binaryView, fullView, humanSize, summaryView } from "./views.ts";

export interface Question extends Intent {
  readonly library: Library;
  archive(): Archive;
  readonly paging: { cursor?: string | null; offset: number; limit?: number | null };
  readonly reading: { length: number; offset: number; compact: boolean };
  /** How many characters a list may take. */
  readonly budget: number;
  readonly signal: AbortSignal;
}

interface Page {
  readonly results: { path: string; title: string; snippet?: string }[];
  readonly total: number | null;
  readonly next_cursor: string | null;
  readonly page_info: { offset: number };
  readonly _meta?: { reason?: string; hint?: string };
}

const plain = (text: string) => escapeText(collapse(text));
const code = (text: string) => fence(text, 1) + collapse(text) + fence(text, 1);
const bullets = (lines: string[]) => lines.map((line) => `- ${line}`).join("\n") || "Nothing was found.";
const titled = (title: string, ...parts: (string | undefined | null | false)[]) =>
  [`# ${plain(title)}`, ...parts.filter(Boolean)].join("\n\n");

/** Whole rows, as many as the budget holds, and how to get the rest. */
function rows({ results, total, next_cursor, page_info: { offset }, _meta }: Page, budget: number): string {
  let spent = 0;
  const lines = results
    .map(({ path, title, snippet }) => `**${plain(title)}** (${code(path)})${snippet ? `\n  ${snippet}` : ""}`)
    .filter((line, at) => {
      spent += line.length + 3;
      return at === 0 || spent <= budget;
    });
  const end = offset + lines.length;
  const count = lines.length > 0 && `Showing ${offset + 1} to ${end}${total === null ? "" : ` of ${total}`}.`;
  let more = next_cursor && `For more, repeat the query with offset=${end} or cursor=${next_cursor}`;
  if (lines.length < results.length) more = `For more, raise compact_budget or repeat the query with offset=${end}`;
  return [_meta?.hint, bullets(lines), count, more].filter(Boolean).join("\n\n");
}

async function article({ archive, reading }: Question, item: Item): Promise<string> {
  const { content } = await fullView(archive(), item, reading);
  return content.startsWith("# ")
    ? `Path: ${code(item.path)}\n\n${content}`
    : titled(item.title, `Path: ${code(item.path)}`, content);
}

async function search({ archive, subject, namespace, type, paging, budget, signal }: Question): Promise<string> {
  const page = await searchArchive(archive(), { query: subject, namespace, content_type: type, ...paging }, signal);
  return titled(`Search: ${subject}`, rows(page, budget));
}

async function listEntries({ archive, namespace, paging, budget, signal }: Question, defaultLimit: number) {
  const args = { namespace: namespace ?? archive().articleNamespace, ...paging, limit: paging.limit ?? defaultLimit };
  const page = await browse(archive(), { ...args, mode: "walk" }, signal);
  return titled(`Namespace ${page.namespace}`, rows(page, budget));
}

/** "The Who" is a title, and "the article Pear" is not, so the subject is first tried whole. */
async function findSubject(archive: Archive, subject: string): Promise<Item> {
  const bare = unquote(subject.replace(/^(?:the )?(?:(?:article|entry|page) )?/i, ""));
  return findItem(archive, subject).catch((error) =>
    bare === subject ? Promise.reject(error) : findItem(archive, bare),
  );
}

const aboutEntry = (answer: (question: Question, item: Item) => Promise<string>) => async (question: Question) =>
  answer(question, await findSubject(question.archive(), question.subject));

const outline = aboutEntry(async ({ archive }, item) => {
  const { sections } = await readArticle(archive(), item);
  const top = sections.reduce((highest, { level }) => Math.min(highest, level), 6);
  const lines = sections.map(({ level, title, id }) => `${"  ".repeat(level - top)}- ${plain(title)} (${code(id)})`);
  return titled(`Contents of ${item.title}`, lines.join("\n") || "This entry has no headings.");
});

export const answers: Record<Exclude<IntentName, "help">, (question: Question) => Promise<string>> = {
  search,
  filtered_search: search,
  toc: outline,
  structure: outline,
  get_article: aboutEntry(article),
  main_page: (question) => article(question, mainPageOf(question.archive())),
  browse: (question) => listEntries(question, 50),
  walk_namespace: (question) => listEntries(question, 200),

  async list_files({ library }) {
    return titled("Archives", bullets(library.list().map(({ name, size }) => `${code(name)} (${humanSize(size)})`)));
  },
  async metadata({ archive }) {
    const fields = Object.entries(await readMetadata(archive())).map(([name, value]) => plain(`${name}: ${value}`));
    return titled(archive().name, bullets([...fields, `Entries: ${archive().header.entryCount}`]));
  },
  async list_namespaces({ archive }) {
    const lines = listNamespaces(archive()).map((one) => `${code(one.letter)}: ${one.description} (${one.total})`);
    return titled("Namespaces", bullets(lines));
  },
  async tell_me_about(question) {
    const [archive, topic] = [question.archive(), question.subject.replace(/[.!]+$/, "")];
    for (const title of new Set([question.subject, topic, topic.replace(/^(?:the|an?) /i, "")])) {
      const [best] = (await matchTitles(archive, title)).matches;
      if (best?.kind === "exact") return article(question, best.item);
    }
    const page = await searchArchive(archive, { query: topic, ...question.paging }, question.signal);
    const [meant] = page.total === 0 ? matchTypos(archive, topic) : [];
    return meant ? article(question, meant.item) : titled(`Search: ${topic}`, rows(page, question.budget));
  },
  async search_all({ library, subject, paging, signal, budget }) {
    const { results, files_with_hits, budget_exceeded } = await searchLibrary(
      library,
      subject,
      paging.limit ?? 5,
      signal,
    );
    const parts = results.map(({ name, result, has_hits, error_message }) => {
      const body = result
        ? has_hits && rows({ ...result, next_cursor: null }, budget / files_with_hits)
        : error_message;
      return body && `## ${plain(name)}\n\n${body}`;
    });
    const summary = `${files_with_hits} of ${results.length} archives have hits.`;
    return titled(`Search: ${subject}`, summary, budget_exceeded && "Time ran out before the rest.", ...parts);
  },
  async find_by_title({ archive, subject, paging }) {
    return titled(`Titles like ${subject}`, rows(await findByTitle(archive(), subject, paging.limit ?? 10), Infinity));
  },
  async suggestions({ archive, subject, paging }) {
    const { results } = await suggest(archive(), subject, paging.limit ?? 10);
    return titled(
      `Suggestions for ${subject}`,
      bullets(results.map(({ text, path }) => `${plain(text)} (${code(path)})`)),
    );
  },
  async get_zim_entries({ archive, subject, reading, signal }) {
    const paths = subject.split(/,\s+(?:and )?|,(?=[A-Z-]\/)/).map(unquote);
    const { results } = await getBatch(archive(), paths, reading, signal);
    return results
      .map((row) => `Path: ${code(row.entry_path)}\n\n${"content" in row ? row.content : row.error}`)
      .join("\n\n---\n\n");
  },
  summary: aboutEntry(async ({ archive }, item) =>
    titled(item.title, escapeText((await summaryView(archive(), item)).summary)),
  ),
  get_section: aboutEntry(async ({ archive, section = "", narrow, reading }, item) => {
    const view = await sectionView(archive(), item, unquote(section), { ...reading, withSubsections: !narrow });
    return titled(
      item.title,
      view.content_markdown,
      view.truncated && "*Truncated. Raise max_content_length for more.*",
    );
  }),
  links: aboutEntry(async ({ archive, paging, budget }, item) => {
    const page = await outboundLinks(archive(), item, "internal", { ...paging, limit: paging.limit ?? 25 });
    const results = page.results.map(({ url, text }) => ({ path: linkTarget(url, item.path), title: text || url }));
    return titled(`Links in ${item.title}`, rows({ ...page, results }, budget));
  }),
  related: aboutEntry(async ({ archive, paging }, item) =>
    titled(
      `Articles that ${item.title} links to`,
      rows(await relatedArticles(archive(), item, paging.limit ?? 10), Infinity),
    ),
  ),
  binary: aboutEntry(
    async ({ archive }, item) => `\`\`\`json\n${JSON.stringify(await binaryView(archive(), item))}\n\`\`\``,
  ),
};
