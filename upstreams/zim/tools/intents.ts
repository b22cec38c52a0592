export type IntentName = (typeof phrasings)[number][0];

export interface Intent {
  readonly name: IntentName;
  /** What the request is about: search words, a title or a path. */
  readonly subject: string;
  readonly section?: string;
  readonly narrow?: string;
  readonly namespace?: string;
  readonly type?: string;
}

const fetch = "(?:get|show|read|display|fetch|open|retrieve)(?: me)?";
const list = "(?:(?:list|show|get|give|display|what are|what is|what's)(?: me)?(?: all)? )?(?:the |an? )?";
const search = "(?:search(?: for)?|find|look(?: for| up)?|query)";
const subject = "(?<subject>.+)";
const section = "(?:(?<narrow>narrow|just|only) )?(?:the )?";
const namespace = String.raw`namespace (?<namespace>\S+)`;

/** Each must match the whole request, and the first that does wins: so the specific stand before the general. */
const phrasings = [
  ["help", "(?:help|hi|hello|test|ok|thanks|what can you do)?"],
  [
    "list_files",
    "(?:list|show|get|what|which|available)(?: me| all| the| are| available)* (?:zim(?: files| archives|s)?|files|archives)(?: (?:are|do|is) .*| available)?",
  ],
  ["list_namespaces", "(?:(?:list|show|get|what|which)(?: me| all| the| are)* )?namespaces(?: .*)?"],
  ["metadata", `${list}metadata(?: (?:for|about|of) (?<subject>.+))?`],
  [
    "metadata",
    String.raw`${list}(?:info|information|details) (?:about|on|for|of) (?<subject>\S+\.zim|th(?:is|e) (?:archive|file|zim))`,
  ],
  ["main_page", `(?:${fetch} |go to )?${list}(?:main|home|start) ?page(?: (?:of|for) .+)?`],
  ["walk_namespace", `(?:walk|iterate|dump|enumerate)(?: over| through| the)* ${namespace}`],
  ["browse", `(?:browse|explore|show|list)(?: me| all| the)* (?:(?:articles|entries)(?: in| of| from)? )?${namespace}`],
  ["browse", "(?:browse|explore|show|list)(?: me| all| the)* (?:articles|entries)|browse"],
  [
    "search_all",
    `${search} (?:in )?(?:all(?: zim)?(?: files| archives)?|everything|everywhere|across(?: all)?(?: files| archives)?) for (?<subject>.+)`,
  ],
  [
    "filtered_search",
    String.raw`${search} (?<subject>.+?) (?:in|within) (?:${namespace}|(?:content )?type (?<type>\S+))`,
  ],
  [
    "find_by_title",
    "(?:find|locate|resolve) (?:the |an? )?(?:article|entry|page) (?:titled|named|called) (?<subject>.+)",
  ],
  ["find_by_title", "what(?:'s| is) the path (?:for|of|to) (?<subject>.+)"],
  ["search", "search(?: for)?(?: (?<subject>.+))?"],
  ["toc", `${list}(?:table of contents|toc|contents) (?:of|for|in) ${subject}`],
  ["get_section", `(?:${fetch} )?${section}section (?<section>.+?) (?:of|in|from) ${subject}`],
  ["get_section", `(?:${fetch} )?${section}(?<section>.+?) section (?:of|in|from) ${subject}`],
  ["structure", `${list}(?:structure|outline|sections|headings) (?:of|for|in) ${subject}`],
  ["summary", `(?:${list}(?:summary|overview|brief) (?:of|for|on)|summari[sz]e) ${subject}`],
  ["related", `(?:${list}(?:articles |pages )?(?:related|linking) to|what links (?:to|from)) ${subject}`],
  ["links", `${list}(?:links|references) (?:in|from|to|of|on) ${subject}`],
  [
    "binary",
    "(?:(?:get|retrieve|download|extract|fetch) (?:the )?(?:binary|raw|pdf|image|video|audio|media)(?: content| data| file)?(?: from| of| for)?|raw data from) (?<subject>.+)",
  ],
  ["suggestions", `${list}(?:(?:suggestions|hints) for|autocomplete(?: for)?|suggest) (?<subject>.+)`],
  ["get_zim_entries", `${fetch} (?:multiple(?: articles| entries)?|articles|entries):? (?!about |on )(?<subject>.+)`],
  ["get_article", `${fetch} (?:the )?(?:article|entry|page)(?: about| on| for| titled| named| called)? (?<subject>.+)`],
  ["search", `${search}(?: (?<subject>.+))?`],
  [
    "tell_me_about",
    "(?:tell me(?: more)? about|who (?:is|was|are|were)|what (?:is|are|was|were)|what's|describe|explain|info(?:rmation)? (?:on|about)|everything about)(?: (?<subject>.+))?",
  ],
  ["tell_me_about", String.raw`(?!(?:how|why|when|where|which|what|who|does|do|is|are|can)\b)(?<subject>.{1,80})`],
] as const;

const patterns = phrasings.map(([name, source]) => ({ name, pattern: new RegExp(`^(?:${source})$`, "iu") }));
const chained = /(?:[,;]| and) then \S| then (?:search|find|get|show|list|read|summari[sz]e|tell|browse)\b/i;

export const unquote = (text: string) => text.trim().replace(/^["'`“‘](.+)["'`”’]$/u, "$1");

/** Undefined for several requests in one. The subject keeps its case, because paths are case-sensitive. */
export function parseIntent(query: string): Intent | undefined {
  const request = query
    .replace(/\s+/g, " ")
    .replaceAll(/(?<=what)’/gi, "'")
    .replace(/^ ?(?:(?:please|can you|could you|would you),? )*/i, "")
    .replace(/(?:,? (?:please|thanks|thank you)[.!]*)?[ ?]*$/i, "");
  if (chained.test(request)) return undefined;
  for (const { name, pattern } of patterns) {
    const match = pattern.exec(request);
    if (match) return { ...match.groups, name, subject: unquote(match.groups?.subject ?? "") };
  }
  return { name: "search", subject: request };
}
