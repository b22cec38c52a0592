import { type Handler, Parser } from "htmlparser2";
import { ZimError } from "../errors.ts";

export interface Element {
  readonly tag: string;
  readonly attributes: Record<string, string>;
  readonly children: Node[];
  /** The id of an empty anchor that stands right before this element. */
  readonly anchorBefore?: string;
}

export type Node = Element | string;

/** Deeper elements are flattened, because rendering recurses. */
const maxTreeDepth = 100;
/** The parser's work for each tag grows with the depth. */
const maxSourceDepth = 2000;
const maxTags = 300_000;

export const tooComplex = (cause: string) =>
  new ZimError("archive", `The page cannot be rendered: it ${cause}. Get it from zim_get with binary: true.`);

const wordSet = (list: string) => new Set(list.trim().split(/\s+/));

const noiseTags = wordSet(`
  script style noscript template title figure figcaption nav svg iframe object audio video canvas button select input`);
const noiseClasses = wordSet(`
  navbox vertical-navbox navbar sidebar hatnote dablink reference mw-ref mw-cite-backlink mw-editsection editsection
  thumb gallery noprint ambox sistersitebox toc catlinks printfooter mw-jump-link mw-empty-elt`);
const blockTags = wordSet(`
  address article aside blockquote body caption center dd details div dl dt fieldset footer form h1 h2 h3 h4 h5 h6
  header hr html li main ol p pre section summary table tbody td tfoot th thead tr ul`);

export const isElement = (node: Node) => typeof node !== "string";
export const isBlock = ({ tag }: Element) => blockTags.has(tag);
export const headingLevel = ({ tag }: Element) => (/^h[1-6]$/.test(tag) ? Number(tag[1]) : undefined);
export const classesOf = (attributes: Record<string, string>) => attributes.class?.split(/\s+/) ?? [];
export const collapse = (text: string) => text.replace(/\s+/g, " ").trim();

export function streamHtml(html: string, handler: Pick<Handler, "onopentag" | "ontext" | "onclosetag">): void {
  let [depth, tags] = [0, 0];
  new Parser({
    ontext: handler.ontext,
    onopentag(...event) {
      if (++depth > maxSourceDepth) throw tooComplex(`nests deeper than ${maxSourceDepth} tags`);
      if (++tags > maxTags) throw tooComplex(`has over ${maxTags} tags`);
      handler.onopentag(...event);
    },
    onclosetag(...event) {
      depth--;
      handler.onclosetag(...event);
    },
  }).end(html);
}

/** The page as a tree, without what is no part of its text: scripts, navigation, figures, reference marks. */
export function parseHtml(html: string): Element {
  const root: Element = { tag: "html", attributes: {}, children: [] };
  // One item for each open tag: the element that takes its content, or undefined inside noise.
  const open: (Element | undefined)[] = [root];
  let lastAnchor: string | undefined;
  streamHtml(html, {
    onopentag(tag, attributes) {
      const parent = open.at(-1);
      if (!parent || isNoise(tag, attributes)) return open.push(undefined);
      if (open.length > maxTreeDepth) return open.push(parent);
      const element = { tag, attributes, children: [], anchorBefore: lastAnchor };
      lastAnchor = tag === "a" || tag === "span" ? (attributes.id ?? attributes.name) : undefined;
      parent.children.push(element);
      return open.push(element);
    },
    ontext(text) {
      const siblings = open.at(-1)?.children;
      if (lastAnchor && text.trim()) lastAnchor = undefined;
      // The parser cuts text at each entity.
      if (typeof siblings?.at(-1) === "string") siblings.push(siblings.pop() + text);
      else siblings?.push(text);
    },
    onclosetag: () => open.pop(),
  });
  return root;
}

function isNoise(tag: string, attributes: Record<string, string>): boolean {
  // Some sites hide the whole page until a script has run.
  if (tag === "html" || tag === "body") return false;
  return (
    noiseTags.has(tag) ||
    attributes.role === "navigation" ||
    /display:\s*none/i.test(attributes.style ?? "") ||
    classesOf(attributes).some((name) => noiseClasses.has(name))
  );
}

export function descendants(element: Element, found: Element[] = []): Element[] {
  for (const child of element.children) {
    if (!isElement(child)) continue;
    found.push(child);
    descendants(child, found);
  }
  return found;
}

export function textOf(node: Node): string {
  if (!isElement(node)) return node;
  return node.tag === "br" ? "\n" : node.children.map(textOf).join("");
}

export interface Paragraph {
  /** The nearest block around the text. */
  readonly tag: string;
  readonly text: string;
}

/** The page's plain text, cut wherever a block begins or ends. */
export function paragraphs(root: Element): Paragraph[] {
  const found: Paragraph[] = [];
  let run = "";
  const flush = (tag: string) => {
    const text = collapse(run);
    if (text) found.push({ tag, text });
    run = "";
  };
  const visit = (node: Node, around: string) => {
    if (!isElement(node)) run += node;
    else if (node.tag === "br") run += " ";
    else if (isBlock(node)) {
      flush(around);
      for (const child of node.children) visit(child, node.tag);
      flush(node.tag);
    } else for (const child of node.children) visit(child, around);
  };
  visit(root, root.tag);
  return found;
}
