import { collapse, type Element, isBlock, isElement, type Node, textOf } from "./html.ts";
import { linkTarget, linkType } from "./links.ts";

export interface Style {
  /** The page's entry path. Internal links are written as entry paths, ready for `zim_get`. */
  readonly path: string;
  /** Leaves out link targets and large tables. */
  readonly compact: boolean;
}

const marks = new Map(Object.entries({ b: "**", strong: "**", i: "*", em: "*", del: "~~", s: "~~" }));
const codeTags = new Set(["code", "kbd", "samp", "tt"]);

/** Keeps text from reading as markup. An underscore within a word needs no backslash. */
export const escapeText = (text: string) =>
  text.replace(/[\\*`[\]]|<(?=[a-z/!?])|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/giu, "\\$&");

/** Enough backticks to enclose the text. */
export function fence(text: string, least: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length + 1), least));
}

/** Markdown for a run of text. A line feed in it stands for a line break. */
export function inline(nodes: Node[], style: Style, marksInForce = ""): string {
  return nodes
    .map((node) => (isElement(node) ? inlineElement(node, style, marksInForce) : escapeText(node.replace(/\s+/g, " "))))
    .join("");
}

export const linesOf = (markdown: string) => markdown.split("\n").map(collapse).filter(Boolean);

function inlineElement(element: Element, style: Style, marksInForce: string): string {
  const { tag, attributes } = element;
  if (tag === "br") return "\n";
  if (tag === "math" || (tag === "img" && attributes.class?.includes("math"))) {
    return `$${collapse(attributes.alttext ?? attributes.alt ?? textOf(element))}$`;
  }
  if (codeTags.has(tag)) {
    const code = textOf(element).replace(/\s+/g, " ");
    const [ticks, padding] = [fence(code, 1), code.includes("`") ? " " : ""];
    return enclose(code, ticks + padding, padding + ticks);
  }
  const mark = marks.get(tag);
  if (mark && !marksInForce.includes(`(${mark})`)) {
    return enclose(inline(element.children, style, `${marksInForce}(${mark})`), mark, mark);
  }
  const content = inline(element.children, style, marksInForce);
  // Without a sign, 10 to the power of 3 would read as 103.
  if (tag === "sup") return enclose(content, "^", "");
  const target = tag === "a" && !style.compact && destination(attributes.href?.trim() ?? "", style.path);
  if (target) return enclose(content, "[", `](${target})`);
  return isBlock(element) ? `\n${content}\n` : content;
}

/** Markdown allows no blank just inside a mark. */
function enclose(content: string, before: string, after: string): string {
  const core = content.trim();
  if (!core) return content;
  const start = content.length - content.trimStart().length;
  return content.slice(0, start) + before + core + after + content.slice(start + core.length);
}

function destination(url: string, from: string): string | undefined {
  const type = linkType(url);
  if (type !== "internal" && type !== "external") return undefined;
  const target = type === "internal" ? linkTarget(url, from) : url;
  if (linkType(target) === undefined) return undefined;
  const safe = target.replace(/[<>\\\p{Cc}]/gu, encodeURIComponent);
  return /[\s()]/.test(safe) ? `<${safe}>` : safe;
}
