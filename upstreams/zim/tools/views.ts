import type { Archive } from "../archive/archive.ts";
import type { Item } from "../archive/entry.ts";
import { badInput } from "../errors.ts";
import { readArticle, type Section } from "../render/article.ts";
import { collapse } from "../render/html.ts";
import { within } from "./inputs.ts";

export const contentLength = { default: 100_000, least: 100 };
const mebibyte = 1024 * 1024;
const binaryBytes = { default: 10 * mebibyte, most: 100 * mebibyte };
const summaryWords = 200;

interface Reading {
  readonly length: number;
  readonly offset?: number;
  readonly compact?: boolean;
}

interface TocNode {
  readonly section_id: string;
  readonly text: string;
  readonly level: number;
  readonly id_source: string;
  readonly children: TocNode[];
}

export const countWords = (text: string) =>
  text.match(/\S+/g)?.filter((word) => /[\p{L}\p{N}]/u.test(word)).length ?? 0;

/** At most `length` characters, and never half of a surrogate pair. */
export const clip = (text: string, length: number) => text.slice(0, length).replace(/\p{Cs}$/u, "");

export function humanSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB`;
}

const identity = ({ path, title, mimeType }: Item) => ({ path, title, content_type: mimeType });

export async function fullView(archive: Archive, item: Item, { length, offset = 0, compact }: Reading) {
  within("max_content_length", length, contentLength.least);
  const { markdown } = await readArticle(archive, item, compact);
  if (offset > markdown.length) {
    throw badInput(`content_offset is past the entry's ${markdown.length} characters.`, "invalid_content_offset");
  }
  const part = clip(markdown.slice(offset), length);
  const next = offset + part.length;
  const truncated = next < markdown.length;
  const note = `\n\n*Truncated at ${next} of ${markdown.length} characters. Continue with content_offset=${next}.*`;
  return {
    ...identity(item),
    content: truncated ? part + note : part,
    content_offset: offset,
    total_chars: markdown.length,
    _meta: { truncated, more_at_offset: truncated ? next : undefined, total_chars: markdown.length },
  };
}

export async function summaryView(archive: Archive, item: Item) {
  const { lead } = await readArticle(archive, item);
  const words = lead.match(/\S+\s*/g) ?? [];
  const summary = words.slice(0, summaryWords).join("").trim();
  const word_count = Math.min(words.length, summaryWords);
  return { ...identity(item), summary, word_count, is_truncated: words.length > summaryWords };
}

export async function tocView(archive: Archive, item: Item) {
  const { sections } = await readArticle(archive, item);
  const toc: TocNode[] = [];
  const childLists = new Map<Section | undefined, TocNode[]>([[undefined, toc]]);
  for (const section of sections) {
    const { id, title, level, idSource, parent } = section;
    const children: TocNode[] = [];
    childLists.set(section, children);
    childLists.get(parent)?.push({ section_id: id, text: title, level, id_source: idSource, children });
  }
  return {
    ...identity(item),
    toc,
    heading_count: sections.length,
    max_depth: sections.reduce((deepest, { level }) => Math.max(deepest, level), 0),
    message: sections.length === 0 ? "This entry has no headings." : undefined,
  };
}

export async function structureView(archive: Archive, item: Item) {
  const { markdown, sections, metadata } = await readArticle(archive, item, true);
  return {
    ...identity(item),
    headings: sections.map(({ id, title, level }, position) => ({ id, text: title, level, position })),
    sections: sections.map(({ title, level, bodyStart }, at) => {
      const ownText = markdown.slice(bodyStart, sections[at + 1]?.start);
      return { title, level, content_preview: collapse(clip(ownText, 300)) };
    }),
    metadata,
    word_count: countWords(markdown),
    character_count: markdown.length,
  };
}

export async function binaryView(archive: Archive, item: Item, maxBytes?: number | null) {
  const limit = within("max_content_length", maxBytes ?? binaryBytes.default, 1, binaryBytes.most);
  const { size, read } = await archive.content(item);
  const facts = { path: item.path, title: item.title, mime_type: item.mimeType, size, size_human: humanSize(size) };
  if (size <= limit) return { ...facts, encoding: "base64", data: read().toString("base64"), truncated: false };
  const remedy =
    size > binaryBytes.most ? "Entries over 100 MiB cannot be sent." : "Raise max_content_length to get it.";
  const message = `The entry is larger than ${humanSize(limit)}. ${remedy}`;
  return { ...facts, encoding: null, data: null, truncated: true, message };
}
