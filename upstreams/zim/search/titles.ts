import type { Archive } from "../archive/archive.ts";
import { type Entry, type Item, isHtml, isRedirect } from "../archive/entry.ts";
import { TitleList } from "../archive/title-list.ts";
import { UnusableIndex } from "./encoding.ts";
import { type Index, withIndex } from "./indexes.ts";
import { anyOf, end, nextInAll, rarestFirst } from "./postings.ts";
import { characterGrams, fold, isCjk, words } from "./terms.ts";

const closeness = ["exact", "start", "phrase", "words", "typo"] as const;

export interface TitleMatch {
  /** The entry whose title matched, which may be a redirect to `item`. */
  readonly entry: Entry;
  readonly item: Item;
  readonly kind: (typeof closeness)[number];
}

interface Candidates {
  readonly entries: Entry[];
  readonly isComplete: boolean;
}

const maxCandidates = 200;
const maxExamined = 20_000;
const maxPrefixKeys = 2000;
const maxCompletions = 50;
const typoLengths = { from: 4, to: 40 };

/** Titles that hold the query's words, of which the last may be unfinished. One for each article, the closest first. */
export async function matchTitles(archive: Archive, query: string) {
  const titles = new TitleList(archive);
  const wanted = words(query);
  const prefixed = spellings(query).flatMap((prefix) => titles.startingWith(prefix, maxCandidates));
  const indexed = await withIndex(archive, "title", (index) => fromIndex(archive, index, wanted));
  const { entries, isComplete } = indexed instanceof UnusableIndex ? fromList(titles, wanted) : indexed;
  const phrase = wanted.join(" ");
  const kindOf = ({ title }: Entry): TitleMatch["kind"] => {
    const text = words(title).join(" ");
    if (comparable(title) === comparable(query)) return "exact";
    if (text.startsWith(phrase)) return "start";
    return text.includes(phrase) ? "phrase" : "words";
  };
  return { matches: ranked(archive, query, [...prefixed, ...entries], kindOf), isComplete };
}

/** Titles that are one slip of the finger away from the query. */
export function matchTypos(archive: Archive, query: string): TitleMatch[] {
  if (query.length < typoLengths.from || query.length > typoLengths.to) return [];
  const titles = new TitleList(archive);
  const guesses = new Set(edits(query.toLowerCase()).flatMap(spellings));
  const entries = [...guesses].flatMap((guess) => titles.startingWith(guess, 1).filter(({ title }) => title === guess));
  return ranked(archive, query, entries, () => "typo");
}

const comparable = (title: string) =>
  fold(title)
    .replace(/[\s_]+/g, " ")
    .trim();

/** The title list is case-sensitive, so it is asked in the ways that titles are usually written. */
function spellings(query: string): string[] {
  const text = query.replaceAll("_", " ").trim();
  const lower = text.toLowerCase();
  const capitalized = (source: string, letters: RegExp) => source.replace(letters, (letter) => letter.toUpperCase());
  const all = [
    query,
    text,
    lower,
    capitalized(text, /^./u),
    capitalized(lower, /^./u),
    capitalized(lower, /(?<=^|\s)./gu),
  ];
  return text ? [...new Set(all)] : [];
}

function edits(text: string): string[] {
  const alphabet = ["", ...new Set(`abcdefghijklmnopqrstuvwxyz${text}`)];
  return Array.from({ length: text.length + 1 }, (_, at) => {
    const [before, after] = [text.slice(0, at), text.slice(at)];
    const swapped = before + after.charAt(1) + after.charAt(0) + after.slice(2);
    return [swapped, ...alphabet.flatMap((letter) => [before + letter + after, before + letter + after.slice(1)])];
  }).flat();
}

/** The title index holds each word as written and, after a Z, its stem. Its shortest matches are the closest. */
function fromIndex(archive: Archive, { database, stem, path }: Index, wanted: string[]): Candidates {
  const holding = (terms: string[]) => anyOf(terms.flatMap((term) => database.postings(term) ?? []));
  const lists = wanted.flatMap((word, at) => {
    const grams = isCjk(word) ? characterGrams(word).map((gram) => holding([gram])) : [];
    if (grams.length > 1 && grams.every(({ frequency }) => frequency > 0)) return grams;
    const completions = at === wanted.length - 1 ? database.expand(word, maxPrefixKeys) : [];
    const usable = completions.filter((term) => term !== "0posanchor").slice(0, maxCompletions);
    return holding([...new Set([word, `Z${stem(word)}`, ...usable])]);
  });
  const terms = rarestFirst(lists);
  const found: { document: number; length: number }[] = [];
  for (let document = nextInAll(terms, 1); document !== end; document = nextInAll(terms, document + 1)) {
    if (found.push({ document, length: database.length(document) }) === maxExamined) break;
  }
  const shortest = found.sort((one, other) => one.length - other.length).slice(0, maxCandidates);
  return {
    entries: shortest.flatMap(({ document }) => archive.find(path(document)) ?? []),
    isComplete: found.length <= maxCandidates,
  };
}

function fromList(titles: TitleList, wanted: string[]): Candidates {
  if (titles.count > maxExamined) return { entries: [], isComplete: false };
  const holdsAll = ({ title }: Entry) => {
    const own = words(title);
    return wanted.every((word) => own.some((text) => (isCjk(word) ? text.includes(word) : text.startsWith(word))));
  };
  const all = Array.from({ length: wanted.length && titles.count }, (_, position) => titles.at(position));
  return { entries: all.filter(holdsAll), isComplete: true };
}

function ranked(archive: Archive, query: string, entries: Entry[], kindOf: (entry: Entry) => TitleMatch["kind"]) {
  const matches = entries.flatMap((entry): TitleMatch[] => {
    const item = archive.tryResolve(entry);
    // An image or a script that was given no title has its path for one.
    const isUntitledAsset = item && !isHtml(item) && entry.title === entry.key.toString();
    return item && !isUntitledAsset ? [{ entry, item, kind: kindOf(entry) }] : [];
  });
  matches.sort(
    (one, other) =>
      closeness.indexOf(one.kind) - closeness.indexOf(other.kind) ||
      Number(other.entry.title === query) - Number(one.entry.title === query) ||
      one.entry.title.length - other.entry.title.length ||
      Number(isRedirect(one.entry)) - Number(isRedirect(other.entry)) ||
      one.entry.index - other.entry.index,
  );
  const seen = new Set<number>();
  return matches.filter(({ item }) => !seen.has(item.index) && seen.add(item.index));
}
