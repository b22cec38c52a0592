import { classesOf, descendants, type Element, headingLevel, isElement } from "./html.ts";
import { inline, linesOf, type Style } from "./inline.ts";

const maxColumns = 64;
const compactLimits = { rows: 8, characters: 600, infoboxFields: 30 };

const isInfobox = (table: Element) => classesOf(table.attributes).includes("infobox");

/** A table that only arranges the page is rendered as the blocks that it holds. */
export function isLayout(table: Element): boolean {
  if (isInfobox(table) || classesOf(table.attributes).includes("wikitable")) return false;
  const inside = descendants(table);
  return (
    table.attributes.role === "presentation" ||
    inside.filter(({ tag }) => tag === "td" || tag === "th").length < 2 ||
    inside.some((element) => element.tag === "table" || element.tag === "pre" || headingLevel(element))
  );
}

export function renderTable(table: Element, style: Style): string {
  const line = (cell: Element) => linesOf(inline(cell.children, style)).join("; ");
  const rows = rowsOf(table).map((row) => childrenCalled(row, ["td", "th"]));
  if (style.compact && isInfobox(table)) {
    const fields = rows.map((cells) => cells.map(line)).filter((cells) => cells.length === 2 && cells.every(Boolean));
    return fields
      .slice(0, compactLimits.infoboxFields)
      .map(([name, value]) => `- ${name}: ${value}`)
      .join("\n");
  }

  const [head, ...body] = layOut(rows, (cell) => line(cell).replaceAll("|", "\\|")).filter((row) => row.some(Boolean));
  const caption = childrenCalled(table, ["caption"]).map(line).join(" ");
  if (!head) return caption;
  // Markdown takes the width from the first row, and fills up the others.
  const width = body.reduce((widest, row) => Math.max(widest, row.length), head.length);
  const lines = [Array.from({ length: width }, (_, column) => head[column] ?? ""), Array(width).fill("---"), ...body];
  let markdown = lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
  if (style.compact && (body.length >= compactLimits.rows || markdown.length > compactLimits.characters)) {
    markdown = `*A table of ${body.length + 1} rows is left out. Set compact to false to see it.*`;
  }
  return caption ? `${caption}\n\n${markdown}` : markdown;
}

const childrenCalled = (parent: Element, tags: string[]) =>
  parent.children.filter(isElement).filter(({ tag }) => tags.includes(tag));

const rowsOf = (parent: Element): Element[] =>
  childrenCalled(parent, ["tr", "thead", "tbody", "tfoot"]).flatMap((child) =>
    child.tag === "tr" ? child : rowsOf(child),
  );

/** Markdown has no spans. A short cell is repeated in the rows that it spans, so that each row reads by itself. */
function layOut(rows: Element[][], textOf: (cell: Element) => string): string[][] {
  const span = (value: string | undefined) => Math.max(1, Number.parseInt(value ?? "", 10) || 1);
  const spanning: { text: string; lastRow: number }[] = [];
  return rows.map((cells, rowNumber) => {
    const row: string[] = [];
    const takeSpanning = () => {
      for (let above = spanning[row.length]; above && above.lastRow >= rowNumber; above = spanning[row.length]) {
        row.push(above.text);
      }
    };
    for (const cell of cells) {
      takeSpanning();
      const columns = Math.max(1, Math.min(span(cell.attributes.colspan), maxColumns - row.length));
      const lastRow = rowNumber + span(cell.attributes.rowspan) - 1;
      for (const text of [textOf(cell), ...Array<string>(columns - 1).fill("")]) {
        if (row.length < maxColumns) spanning[row.length] = { text: text.length <= 100 ? text : "", lastRow };
        row.push(text);
      }
    }
    takeSpanning();
    return row;
  });
}
