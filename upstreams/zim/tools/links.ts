import { z } from "zod";
import type { Archive } from "../archive/archive.ts";
import { type Item, isHtml } from "../archive/entry.ts";
import { badInput } from "../errors.ts";
import type { Link } from "../render/links.ts";
import { archiveInput, cursorInput, entryPathInput, within } from "./inputs.ts";
import { linkGraph, linksOf, targetsOf } from "./link-graph.ts";
import { findItem } from "./lookup.ts";
import { onlyPage, Paging, type PagingArguments } from "./paging.ts";
import { defineTool } from "./tool.ts";

export const linksTool = defineTool({
  name: "zim_links",
  title: "Follow links",
  description:
    "Lists an article's links in a ZIM archive. outbound: as written in the page. related: the articles that it " +
    "mentions most, as entry paths. inbound: the pages that link to it, in archives up to 32 MiB.",
  input: z.object({
    zim_file_path: archiveInput,
    entry_path: entryPathInput,
    direction: z.enum(["outbound", "inbound", "related"]).default("outbound"),
    kind: z.enum(["internal", "external", "media"]).default("internal").describe("For outbound."),
    cursor: cursorInput,
    limit: z.int().nullish().describe("outbound: 100, at most 500. Otherwise 10, at most 100."),
    offset: z.int().default(0),
  }),
  async run(library, args) {
    const archive = library.open(args.zim_file_path);
    const item = await findItem(archive, args.entry_path);
    if (args.direction === "outbound") return outboundLinks(archive, item, args.kind, args);
    if (args.direction === "inbound") return inboundLinks(archive, item, args);
    if (args.cursor?.trim() || args.offset !== 0) {
      throw badInput("Related articles have one page.", "cursor_unsupported");
    }
    return relatedArticles(archive, item, args.limit ?? 10);
  },
});

export async function outboundLinks(archive: Archive, item: Item, kind: Link["type"], args: PagingArguments) {
  const listing = { operation: "outbound", archive, context: [item.path, kind], defaultLimit: 100, maxLimit: 500 };
  const paging = new Paging(args, listing);
  const links = await linksOf(archive, item);
  const category_totals = { internal: 0, external: 0, media: 0, anchor: 0 };
  for (const { type } of links) category_totals[type]++;
  const domainOf = ({ type, url }: Link) => (type === "external" ? URL.parse(url, "https://invalid")?.host : undefined);
  const rows = links.filter(({ type }) => type === kind).map((link) => ({ ...link, domain: domainOf(link) }));
  return {
    title: item.title,
    path: item.path,
    content_type: item.mimeType,
    kind,
    category_totals,
    ...paging.slice(rows),
    message: isHtml(item) ? undefined : "Only HTML entries have links.",
  };
}

export async function relatedArticles(archive: Archive, page: Item, limit: number) {
  within("limit", limit, 1, 100);
  const rows = [...targetsOf(archive, page, await linksOf(archive, page)).values()]
    .filter(({ item }) => isHtml(item))
    .sort((one, other) => other.mentions - one.mentions)
    .map(({ item, text, mentions }) => ({
      path: item.path,
      title: item.title,
      link_text: text,
      mention_count: mentions,
    }));
  return { entry_path: page.path, ...onlyPage(rows.slice(0, limit), limit, rows.length) };
}

/** The pages that are themselves most linked to come first. */
async function inboundLinks(archive: Archive, item: Item, args: PagingArguments) {
  const paging = new Paging(args, {
    operation: "inbound",
    archive,
    context: [item.path],
    defaultLimit: 10,
    maxLimit: 100,
  });
  const graph = await linkGraph(archive);
  const degree = (index: number) => graph.get(index)?.length ?? 0;
  const page = paging.slice(
    graph.get(item.index)?.toSorted((one, other) => degree(other) - degree(one) || one - other) ?? [],
  );
  const results = [];
  for (const index of page.results) {
    const source = archive.resolve(archive.entryAt(index));
    const anchor_text = targetsOf(archive, source, await linksOf(archive, source)).get(item.index)?.text;
    results.push({ path: source.path, title: source.title, inbound_degree: degree(index), anchor_text });
  }
  return { entry_path: item.path, ...page, results };
}
