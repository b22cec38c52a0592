import { format } from "./report.mjs";

const PANELS = [
  { figure: "perSecond", title: "Calls a second", hint: "more is better" },
  { figure: "cpuMicros", title: "CPU a call, µs", hint: "less is better" },
  { figure: "rssMiB", title: "Memory, MiB", hint: "less is better" },
];
const [MARGIN, LABELS, PANEL, BAR, ROW, TOP] = [20, 210, 210, 140, 26, 68];

// The chart has its own background, so it stays legible on a page whose theme is not the system's.
const STYLE = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .title { font-weight: 600 } .hint { font-size: 12px; fill: #59636e }
  .card { fill: #fff; stroke: #d1d9e0 } .ours { fill: #0969da } .other { fill: #8c959f }
  @media (prefers-color-scheme: dark) {
    text { fill: #f0f6fc } .hint { fill: #9198a1 }
    .card { fill: #0d1117; stroke: #3d444d } .ours { fill: #4493f8 } .other { fill: #656c76 }
  }`;

const text = (x, y, words, style) => `<text x="${x}" y="${y}"${style ? ` class="${style}"` : ""}>${words}</text>`;

function panel({ figure, title, hint }, column, rows) {
  const x = MARGIN + LABELS + column * PANEL;
  const longest = Math.max(...rows.map((row) => row[figure]));
  const bars = rows.flatMap((row, index) => {
    const [y, width] = [TOP + index * ROW, Math.max(1, Math.round((BAR * row[figure]) / longest))];
    const style = row.contender.name.startsWith("Modegate") ? "ours" : "other";
    return [
      `<rect x="${x}" y="${y}" width="${width}" height="16" rx="2" class="${style}"/>`,
      text(x + width + 6, y + 13, format(row[figure])),
    ];
  });
  return [text(x, 34, title, "title"), text(x, 52, hint, "hint"), ...bars];
}

/** A bar chart of the rows, as SVG. */
export function drawChart(rows, caption) {
  const [width, height] = [2 * MARGIN + LABELS + PANELS.length * PANEL, TOP + rows.length * ROW + 36];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img">`,
    "<title>Calls a second, CPU a call and memory of Modegate and of other MCP proxies</title>",
    `<style>${STYLE}\n</style>`,
    `<rect x="0.5" y="0.5" width="${width - 1}" height="${height - 1}" rx="6" class="card"/>`,
    ...rows.map(({ contender, era }, index) => text(MARGIN, TOP + index * ROW + 13, `${contender.name}, ${era}`)),
    ...PANELS.flatMap((each, column) => panel(each, column, rows)),
    text(MARGIN, height - 16, caption, "hint"),
    "</svg>\n",
  ].join("\n");
}
