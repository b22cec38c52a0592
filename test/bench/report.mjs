export const format = (value, digits = 0) =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });

/** Prints a Markdown table that also lines up in a terminal. */
export function printTable(head, rows) {
  const widths = head.map((_, column) => Math.max(...[head, ...rows].map((row) => row[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  console.log(`\n${[head, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n")}\n`);
}

export function printFigures(rows) {
  printTable(
    ["Contender", "Client", "Calls a second", "CPU a call (µs)", "p50 (ms)", "p99 (ms)", "Memory (MiB)"],
    rows.map(({ contender, era, perSecond, cpuMicros, p50, p99, rssMiB }) => [
      contender.name,
      era,
      format(perSecond, perSecond < 100 ? 1 : 0),
      format(cpuMicros),
      format(p50, 3),
      format(p99, 3),
      format(rssMiB),
    ]),
  );
}

export function printVerdicts(verdicts) {
  printTable(
    ["Measure", "Client", "Figure", "Target", "Verdict"],
    verdicts.map(({ label, era = "", value, error, goal = "", met }) => {
      if (Number.isNaN(value)) return [label, era, "", goal, "not measured"];
      const verdict = met ? "met" : "MISSED";
      const figure = error
        ? `${format(value, 3)} (mean of fresh starts, standard error ${format(error, 3)})`
        : format(value, Number.isInteger(value) ? 0 : 2);
      return [label, era, figure, goal, goal && verdict];
    }),
  );
}
