import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Saves a CPU profile for Chrome's developer tools, and prints the functions with the most time of their own. */
export function writeProfile(profile, folder, name) {
  const file = join(folder, `${name.toLowerCase().replace(/\W+/g, "-")}.cpuprofile`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, JSON.stringify(profile));

  const hits = new Map();
  for (const { callFrame, hitCount } of profile.nodes) {
    const { functionName, url, lineNumber } = callFrame;
    if (functionName === "(idle)") continue;
    const where = url && `${url.replace(/.*\/(node_modules|dist)\//, "")}:${lineNumber + 1}`;
    const label = `${functionName || "(anonymous)"} ${where}`;
    hits.set(label, (hits.get(label) ?? 0) + hitCount);
  }
  const busy = [...hits.values()].reduce((sum, count) => sum + count);
  console.log(`\n${file}`);
  for (const [label, count] of [...hits].sort((a, b) => b[1] - a[1]).slice(0, 25)) {
    console.log(`${((100 * count) / busy).toFixed(1).padStart(6)}%  ${label}`);
  }
}
