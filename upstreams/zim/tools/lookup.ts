import { unescape as decodePercents } from "node:querystring";
import type { Archive } from "../archive/archive.ts";
import type { Item } from "../archive/entry.ts";
import { badInput, ZimError } from "../errors.ts";
import { matchTitles } from "../search/titles.ts";

/** The entry at a path, past its redirects. A path may also be percent-encoded, or be the article's title. */
export async function findItem(archive: Archive, path: string): Promise<Item> {
  if (!path.trim()) throw badInput("entry_path is empty.", "invalid_path");
  const decoded = decodePercents(path.trim()).replace(/^\//, "");
  for (const guess of [path, decoded, decoded.replaceAll(" ", "_")]) {
    const entry = archive.find(guess);
    if (entry) return archive.resolve(entry);
  }
  const { matches } = await matchTitles(archive, decoded.replace(/^[AC]\//, ""));
  if (matches[0]?.kind === "exact") return matches[0].item;
  const similar = matches.slice(0, 5).map(({ item }) => `"${item.path}"`);
  const hint = similar.length > 0 ? `Similar: ${similar.join(", ")}.` : "Use zim_search to find its path.";
  throw new ZimError("noEntry", `Entry "${path}" was not found in ${archive.name}. ${hint}`, "entry_not_found");
}
