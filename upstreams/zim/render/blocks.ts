import { type Element, headingLevel, isBlock, isElement, type Node, textOf, tooComplex } from "./html.ts";
import { fence, inline, linesOf, type Style } from "./inline.ts";
import { isLayout, renderTable } from "./tables.ts";

interface Block {
  readonly markdown: string;
  readonly heading?: Element;
}

const maxNestedCharacters = 4_000_000;

/** Markdown for a part of a page, as the blocks that blank lines separate. */
export function blocks(nodes: Node[], style: Style): Block[] {
  const found: Block[] = [];
  let run: Node[] = [];
  const endParagraph = () => {
    found.push({ markdown: linesOf(inline(run, style)).map(escapeLineStart).join("  \n") });
    run = [];
  };
  for (const node of nodes) {
    if (isElement(node) && holdsBlock(node)) {
      endParagraph();
      for (const block of blocksOf(node, style)) found.push(block);
    } else run.push(node);
  }
  endParagraph();
  return found.filter(({ markdown }) => markdown);
}

const holdsBlock = (node: Node): boolean => isElement(node) && (isBlock(node) || node.children.some(holdsBlock));

const escapeLineStart = (line: string) =>
  line.replace(/^(?:>|#+(?= |$)|[+-](?= )|[=-]+$|~~~)/, "\\$&").replace(/^(\d+)([.)] )/, "$1\\$2");

/** Each level of a list or a quotation lengthens every line within it, so the result is bounded at each level. */
function joined(nodes: Node[], style: Style, separator: string): string {
  const markdown = blocks(nodes, style)
    .map((block) => block.markdown)
    .join(separator);
  if (markdown.length > maxNestedCharacters) throw tooComplex("has a list or a quotation that is too long");
  return markdown;
}

function blocksOf(element: Element, style: Style): Block[] {
  const { tag, children } = element;
  const level = headingLevel(element);
  if (level) {
    const text = linesOf(inline(children, { ...style, compact: true })).join(" ");
    return text ? [{ markdown: `${"#".repeat(level)} ${text}`, heading: element }] : [];
  }
  if (tag === "hr") return [{ markdown: "---" }];
  if (tag === "pre") return [{ markdown: codeBlock(textOf(element)) }];
  if (tag === "ul" || tag === "ol") return [{ markdown: list(element, style) }];
  if (tag === "blockquote") return [{ markdown: joined(children, style, "\n\n").replace(/^(?=.|\n)/gm, "> ") }];
  if (tag === "table" && !isLayout(element)) return [{ markdown: renderTable(element, style) }];
  return blocks(tag === "dt" ? [{ ...element, tag: "b" }] : children, style);
}

function codeBlock(text: string): string {
  const code = text.replace(/\r\n/g, "\n").replace(/^\n/, "").trimEnd();
  const ticks = fence(code, 3);
  return code && `${ticks}\n${code}\n${ticks}`;
}

function list({ tag, attributes, children }: Element, style: Style): string {
  const start = Number.parseInt(attributes.start ?? "", 10) || 1;
  return children
    .map((item) => joined([item], style, "\n"))
    .filter(Boolean)
    .map((item, at) => {
      const marker = tag === "ol" ? `${start + at}. ` : "- ";
      return marker + item.replaceAll("\n", `\n${" ".repeat(marker.length)}`);
    })
    .join("\n");
}
