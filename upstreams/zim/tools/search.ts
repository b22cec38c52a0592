import { z } from "zod";
import { badInput } from "../errors.ts";
import { archiveInput, cursorInput, within } from "./inputs.ts";
import { searchArchive, searchLibrary } from "./search-text.ts";
import { findByTitle, findByTitleEverywhere, suggest } from "./search-titles.ts";
import { defineTool } from "./tool.ts";

export const searchTool = defineTool({
  name: "zim_search",
  title: "Search archives",
  description:
    "Searches offline ZIM archives such as Wikipedia. fulltext ranks the articles that hold every word, and has no " +
    "operators; title finds an article by name and forgives a typo; suggest completes the start of a title.",
  input: z.object({
    query: z.string().describe("Up to 500 characters; 200 for suggest."),
    mode: z.enum(["fulltext", "title", "suggest"]).default("fulltext"),
    zim_file_path: archiveInput,
    cross_file: z.boolean().default(false).describe("Search every archive. Not for suggest."),
    namespace: z.string().nullish().describe("Keep only hits in this namespace."),
    content_type: z.string().nullish().describe("Keep only hits of this MIME type."),
    limit: z.int().nullish().describe("10 by default. At most 1000; 100 with a filter; 50 in other modes."),
    offset: z.int().default(0),
    cursor: cursorInput,
  }),
  async run(library, args, signal) {
    const { query, mode, cross_file: isCrossFile, limit } = args;
    const refuse = (message: string) => badInput(message, "invalid_combination");
    within("offset", args.offset, 0);
    if (mode === "fulltext" && !isCrossFile) return searchArchive(library.open(args.zim_file_path), args, signal);

    if (args.offset > 0 || args.cursor?.trim()) throw refuse("Only a fulltext search of one archive can be paged.");
    if (!isCrossFile) {
      return (mode === "title" ? findByTitle : suggest)(library.open(args.zim_file_path), query, limit ?? 10);
    }

    if (args.zim_file_path) throw refuse("Give either zim_file_path or cross_file, not both.");
    if (mode === "suggest") throw refuse("Suggestions come from one archive: leave out cross_file.");
    if (mode === "title") return findByTitleEverywhere(library, query, limit ?? 10, signal);
    if (args.namespace || args.content_type) throw refuse("Only a search of one archive can be filtered.");
    return searchLibrary(library, query, limit ?? 5, signal);
  },
});
