import { LRUCache } from "lru-cache";
import type { Archive } from "../archive/archive.ts";
import { type Item, isHtml, isText } from "../archive/entry.ts";
import { blocks } from "./blocks.ts";
import {
  collapse,
  descendants,
  type Element,
  headingLevel,
  paragraphs,
  parseHtml,
  textOf,
  tooComplex,
} from "./html.ts";
import type { Style } from "./inline.ts";

export interface Section {
  readonly id: string;
  readonly idSource: "id" | "descendant_anchor" | "preceding_anchor" | "slug";
  readonly title: string;
  readonly level: number;
  readonly parent: Section | undefined;
  /** Offsets in the article's Markdown: of the heading, of the text below it, and past the last subsection. */
  readonly start: number;
  readonly bodyStart: number;
  end: number;
}

export interface Article {
  readonly markdown: string;
  readonly sections: Section[];
  /** The page's running text, without headings, lists and tables, as far as a summary needs it. */
  readonly lead: string;
  readonly metadata: Record<string, string>;
}

const maxTextBytes = 16 * 1024 * 1024;
const leadCharacters = 4000;
// Reading a long article takes several calls.
const rendered = new LRUCache<string, Article>({
  maxSize: 4_000_000,
  sizeCalculation: ({ markdown }) => markdown.length + leadCharacters,
});

export async function readText(archive: Archive, item: Item): Promise<string> {
  const content = await archive.content(item);
  if (content.size > maxTextBytes) throw tooComplex("is larger than 16 MiB");
  return new TextDecoder().decode(content.read());
}

export async function readArticle(archive: Archive, item: Item, compact = false): Promise<Article> {
  if (!isHtml(item)) {
    const notice = `This entry is ${item.mimeType}, not text. Get it from zim_get with binary: true.`;
    const markdown = isText(item) ? await readText(archive, item) : notice;
    return { markdown, sections: [], lead: markdown.slice(0, leadCharacters), metadata: {} };
  }
  const key = `${archive.file.id}:${item.index}:${compact}`;
  const article = rendered.get(key) ?? renderArticle(await readText(archive, item), { path: item.path, compact });
  rendered.set(key, article);
  return article;
}

export function renderArticle(html: string, style: Style): Article {
  const root = parseHtml(html);
  const parts = blocks(root.children, style);
  const markdown = parts.map((part) => part.markdown).join("\n\n");
  const sections: Section[] = [];
  const uniqueId = uniqueIds();
  let start = 0;
  for (const { heading, markdown: part } of parts) {
    const bodyStart = start + part.length + 2;
    if (heading) {
      const level = headingLevel(heading) ?? 1;
      let parent = sections.at(-1);
      for (; parent && parent.level >= level; parent = parent.parent) parent.end = start;
      const title = collapse(textOf(heading));
      const [id, idSource] = identify(heading, title);
      sections.push({ id: uniqueId(id), idSource, title, level, parent, start, bodyStart, end: markdown.length });
    }
    start = bodyStart;
  }
  return { markdown, sections, lead: leadOf(root), metadata: metadataOf(root) };
}

export const slug = (title: string) =>
  collapse(
    title
      .normalize("NFKC")
      .toLowerCase()
      .replace(/[^\p{L}\p{M}\p{N}\s_-]/gu, ""),
  ).replaceAll(" ", "-");

function identify(heading: Element, title: string): [string, Section["idSource"]] {
  if (heading.attributes.id) return [heading.attributes.id, "id"];
  const inner = descendants(heading)
    .map(({ attributes }) => attributes.id ?? attributes.name)
    .find(Boolean);
  if (inner) return [inner, "descendant_anchor"];
  return heading.anchorBefore ? [heading.anchorBefore, "preceding_anchor"] : [slug(title) || "section", "slug"];
}

function uniqueIds(): (wanted: string) => string {
  const uses = new Map<string, number>();
  return (wanted) => {
    let [id, count] = [wanted, uses.get(wanted) ?? 1];
    while (uses.has(id)) id = `${wanted}_${++count}`;
    uses.set(id, 1).set(wanted, count);
    return id;
  };
}

function leadOf(root: Element): string {
  const all = paragraphs(root);
  const prose = all.filter(({ tag }) => tag === "p");
  return (prose.length > 0 ? prose : all)
    .map(({ text }) => text)
    .join("\n\n")
    .slice(0, leadCharacters);
}

function metadataOf(root: Element): Record<string, string> {
  const pairs = descendants(root).flatMap(({ tag, attributes: { name, property, content } }) =>
    tag === "meta" && (name ?? property) && content ? [[name ?? property, content]] : [],
  );
  return Object.fromEntries(pairs);
}
