import type { Archive } from "../archive/archive.ts";
import { type Item, isHtml, isText } from "../archive/entry.ts";
import { fold, isCjk } from "../search/terms.ts";
import { collapse, type Paragraph, paragraphs, parseHtml } from "./html.ts";
import { escapeText } from "./inline.ts";

const snippetCharacters = 400;
const leadInCharacters = 100;
/** The start of a page is tried first, because parsing is most of the cost of a search. */
const attemptBytes = [32 * 1024, 512 * 1024];

/** The passage that holds most of the terms. With none of them, the opening of the page. */
export async function snippet(archive: Archive, item: Item, terms: string[]): Promise<string> {
  if (!isHtml(item) && !isText(item)) return "";
  const content = await archive.content(item);
  let best = { text: "", found: 0 };
  for (const bytes of attemptBytes) {
    const source = content.read(bytes).toString();
    const plain = () => source.split(/\n\s*\n/).map((text) => ({ tag: "p", text: collapse(text) }));
    best = bestPassage(isHtml(item) ? paragraphs(parseHtml(source)) : plain(), terms);
    if (best.found > 0 || content.size <= bytes || (best.text && terms.length === 0)) break;
  }
  return escapeText(excerpt(best.text, terms));
}

function holds(folded: string, term: string): boolean {
  if (!folded.includes(term)) return false;
  return isCjk(term) || ` ${folded}`.replace(/[^\p{L}\p{N}'&+#.,]/gu, " ").includes(` ${term}`);
}

function bestPassage(passages: Paragraph[], terms: string[]) {
  let best = { text: "", found: 0, score: -1 };
  for (const { tag, text } of passages) {
    if (tag === "h1" && passages.length > 1) continue;
    const folded = terms.length > 0 ? fold(text) : "";
    const found = terms.filter((term) => holds(folded, term)).length;
    // A sentence says more than a heading or a cell with the same words.
    const score = found + (tag === "p" ? 0.5 : 0);
    if (score > best.score) best = { text, found, score };
  }
  return best;
}

function excerpt(text: string, terms: string[]): string {
  if (text.length <= snippetCharacters) return text;
  let start = 0;
  // Folding changes lengths, so the place is sought piece by piece in the text as written.
  for (const piece of terms.length > 0 ? text.matchAll(/\S{1,40}/gu) : []) {
    const folded = fold(piece[0]);
    if (!terms.some((term) => holds(folded, term))) continue;
    start = Math.max(0, piece.index - leadInCharacters);
    break;
  }
  const end = start + snippetCharacters;
  let cut = text.slice(start, end);
  if (start > 0) cut = `…${cut.replace(/^\S{0,30} |^\p{Cs}/u, "")}`;
  return end < text.length ? `${cut.replace(/ \S{0,30}$|\p{Cs}$/u, "")}…` : cut;
}
