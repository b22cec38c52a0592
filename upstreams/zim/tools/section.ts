import { closest } from "fastest-levenshtein";
import { z } from "zod";
import type { Archive } from "../archive/archive.ts";
import type { Item } from "../archive/entry.ts";
import { badInput, ZimError } from "../errors.ts";
import { readArticle, type Section, slug } from "../render/article.ts";
import { archiveInput, compactBudgetInput, entryPathInput, within } from "./inputs.ts";
import { findItem } from "./lookup.ts";
import { defineTool } from "./tool.ts";
import { clip, contentLength, countWords } from "./views.ts";

const maxIdsInError = 50;

interface Reading {
  readonly length: number;
  readonly compact: boolean;
  readonly withSubsections: boolean;
}

export const sectionTool = defineTool({
  name: "zim_get_section",
  title: "Read a section",
  description: "Reads one section of an article in a ZIM archive. zim_get with view toc lists the section ids.",
  input: z.object({
    zim_file_path: archiveInput,
    entry_path: entryPathInput,
    section_id: z.string().describe("The section's id, or its heading."),
    max_chars: z.int().nullish().describe("100,000 by default."),
    include_subsections: z.boolean().default(true),
    compact: z.boolean().default(true).describe("Leave out link targets and large tables."),
    compact_budget: compactBudgetInput.describe("Has no effect."),
  }),
  async run(library, args) {
    if (!args.section_id.trim()) throw badInput("section_id is empty.", "invalid_section");
    const length = within("max_chars", args.max_chars ?? contentLength.default, 1);
    const archive = library.open(args.zim_file_path);
    const reading = { length, compact: args.compact, withSubsections: args.include_subsections };
    return sectionView(archive, await findItem(archive, args.entry_path), args.section_id, reading);
  },
});

export async function sectionView(archive: Archive, item: Item, wanted: string, reading: Reading) {
  const { markdown, sections } = await readArticle(archive, item, reading.compact);
  const section = findSection(sections, wanted);
  const end = reading.withSubsections ? section.end : sections[sections.indexOf(section) + 1]?.start;
  const whole = markdown.slice(section.start, end).trimEnd();
  const content = clip(whole, reading.length);
  return {
    entry_path: item.path,
    title: item.title,
    section_id: section.id,
    section_title: section.title,
    level: section.level,
    parent_id: section.parent?.id ?? null,
    content_markdown: content,
    char_count: content.length,
    word_count: countWords(content),
    truncated: content.length < whole.length,
  };
}

/** By id, else by heading, else by its number among the sections below the title. */
function findSection(sections: Section[], wanted: string): Section {
  const heading = slug(wanted);
  const section =
    sections.find(({ id }) => id === wanted) ??
    sections.find(({ title }) => heading && slug(title) === heading) ??
    sections.filter(({ level }) => level > 1)[Number(wanted) - 1];
  if (section) return section;
  const ids = sections.map(({ id }) => id);
  const shown = ids.slice(0, maxIdsInError);
  const message = `There is no section "${wanted}". The article has: ${shown.join(", ") || "no headings"}.`;
  throw new ZimError("noEntry", message, "section_not_found", {
    available_section_ids: shown,
    available_section_ids_truncated: shown.length < ids.length,
    available_section_ids_total: ids.length,
    closest_match: closest(wanted, ids),
  });
}
