import { setImmediate } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { Archive } from "../archive/archive.ts";
import { type Item, isHtml, isRedirect } from "../archive/entry.ts";
import { ZimError } from "../errors.ts";
import { readText } from "../render/article.ts";
import { extractLinks, type Link, linkTarget } from "../render/links.ts";

/** From an entry's index to the indexes of the pages that link to it. */
type LinkGraph = Map<number, number[]>;

const maxArchiveBytes = 32 * 1024 * 1024;
/** A small archive can unpack to a great deal. */
const maxScannedCharacters = 512 * 1024 * 1024;

const unavailable = (cause: string) =>
  new ZimError(
    "archive",
    `Inbound links need a scan of every page, ${cause}. Try direction related.`,
    "inbound_sidecar_unavailable",
  );

const graphs = new LRUCache<Archive, LinkGraph>({ max: 2, ignoreFetchAbort: true, fetchMethod: scanLinks });

export async function linksOf(archive: Archive, item: Item): Promise<Link[]> {
  return isHtml(item) ? extractLinks(await readText(archive, item)) : [];
}

/** The other entries that a page links to, past redirects, in the order of their first mention. */
export function targetsOf(archive: Archive, page: Item, links: Link[], known = new Map<string, Item | undefined>()) {
  const targets = new Map<number, { item: Item; text: string; mentions: number }>();
  for (const { type, url, text = "" } of links) {
    if (type !== "internal") continue;
    const path = linkTarget(url, page.path);
    if (!known.has(path)) {
      const entry = archive.find(path);
      known.set(path, entry && archive.tryResolve(entry));
    }
    const item = known.get(path);
    if (!item || item.index === page.index) continue;
    const earlier = targets.get(item.index);
    targets.set(item.index, { item, text: earlier?.text || text, mentions: (earlier?.mentions ?? 0) + 1 });
  }
  return targets;
}

export function linkGraph(archive: Archive): Promise<LinkGraph> {
  if (archive.file.size > maxArchiveBytes) {
    throw unavailable(`which is done for archives up to 32 MiB; ${archive.name} is larger`);
  }
  return graphs.forceFetch(archive);
}

async function scanLinks(archive: Archive): Promise<LinkGraph> {
  const { start, end } = archive.range(archive.articleNamespace);
  const pages: { index: number; cluster: number }[] = [];
  for (let index = start; index < end; index++) {
    const entry = archive.entryAt(index);
    if (!isRedirect(entry) && isHtml(entry)) pages.push({ index, cluster: entry.cluster });
  }
  // In this order each cluster is unpacked once.
  pages.sort((one, other) => one.cluster - other.cluster);

  const graph: LinkGraph = new Map();
  const known = new Map<string, Item | undefined>();
  let scanned = 0;
  for (const { index } of pages) {
    const page = archive.resolve(archive.entryAt(index));
    const html = await readText(archive, page);
    scanned += html.length;
    if (scanned > maxScannedCharacters) throw unavailable(`and ${archive.name} holds over 512 MiB of them`);
    if (known.size > 10_000) known.clear();
    for (const target of targetsOf(archive, page, extractLinks(html), known).keys()) {
      if (!graph.get(target)?.push(index)) graph.set(target, [index]);
    }
    await setImmediate();
  }
  return graph;
}
