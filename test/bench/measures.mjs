import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { measureAccounts } from "./accounts.mjs";
import { measureAudit } from "./audit.mjs";
import { measureCallers } from "./callers.mjs";
import { drawChart } from "./chart.mjs";
import { measureConsole } from "./console.mjs";
import { bareRelay, modegate, peers } from "./contenders.mjs";
import { measureFairness } from "./fairness.mjs";
import { measureGrowth } from "./growth.mjs";
import { measureIdle } from "./idle.mjs";
import { measureNoise } from "./noise.mjs";
import { measurePeople } from "./people.mjs";
import { stopAll } from "./processes.mjs";
import { measureRedaction } from "./redaction.mjs";
import { hasRedis } from "./redis.mjs";
import { measureRelay } from "./relay.mjs";
import { measureReload } from "./reload.mjs";
import { measureReplicas } from "./replicas.mjs";
import { printFigures, printVerdicts } from "./report.mjs";
import { runAfresh, runRounds } from "./rounds.mjs";
import { measureRules } from "./rules.mjs";
import { measureSandbox } from "./sandbox.mjs";
import { measureSessions } from "./sessions.mjs";
import { soak } from "./soak.mjs";
import { measureStart } from "./start.mjs";
import { HEATS, heatsAgainst } from "./targets.mjs";

/** Those that are more than a heat. Each gives its verdicts. */
const MEASURES = {
  relay: measureRelay,
  callers: measureCallers,
  growth: measureGrowth,
  sessions: measureSessions,
  people: measurePeople,
  idle: measureIdle,
  start: measureStart,
  noise: measureNoise,
  fairness: measureFairness,
  console: measureConsole,
  reload: measureReload,
  replicas: measureReplicas,
  accounts: measureAccounts,
  rules: measureRules,
  redaction: measureRedaction,
  audit: measureAudit,
  sandbox: measureSandbox,
};

export const DEFAULT_MEASURES = [...HEATS, MEASURES].flatMap(Object.keys);
const DOCS = new URL("../../docs/", import.meta.url);

/** Shows each contender in its faster era, except Modegate, which is shown in both. */
function writeChart(rows, method) {
  const fasterEra = (contender) =>
    rows.filter((row) => row.contender === contender).sort((a, b) => b.perSecond - a.perSecond)[0];
  const shown = [...rows.filter((row) => row.contender === modegate), ...[...peers, bareRelay].map(fasterEra)];
  mkdirSync(DOCS, { recursive: true });
  const caption = `tools/call on 16 connections to a stdio server; the others in their faster era. ${method}.`;
  writeFileSync(new URL("performance.svg", DOCS), drawChart(shown, caption));
}

/** Runs the named measures, and prints their figures and then each target's verdict. */
export async function runMeasures(names, options) {
  const method = `Node ${process.versions.node}, ${availableParallelism()} cores`;
  console.log(`${method} (${cpus()[0].model}); medians of ${options.rounds} rounds of ${options.seconds} s`);
  const chosen = new Set(names);
  for (const name of hasRedis() ? [] : ["redis", "replicas"]) {
    if (chosen.delete(name)) console.log(`SKIPPED: the measure ${name}, since redis-server is not installed`);
  }
  if (spawnSync("bwrap", ["--version"]).error && chosen.delete("sandbox")) {
    console.log("SKIPPED: the measure sandbox, since bubblewrap is not installed");
  }

  const verdicts = [];
  for (const heat of [...HEATS, ...heatsAgainst(options.against)]) {
    const measures = Object.keys(heat).flatMap((name) => (chosen.has(name) ? [heat[name]] : []));
    if (measures.length === 0) continue;
    const contenders = [...new Set(measures.flatMap((measure) => measure.contenders))];
    const run = measures.some(({ isAfresh }) => isAfresh) ? runAfresh : runRounds;
    const rows = await run(
      contenders.filter((contender) => options.peers || !peers.includes(contender)),
      options,
    );
    printFigures(rows);
    for (const { judge } of measures) {
      for (const era of options.eras) {
        const of = (contender) => rows.find((row) => row.contender === contender && row.era === era);
        verdicts.push(...judge(of, rows).map((verdict) => ({ ...verdict, era })));
      }
    }
    if (options.chart && heat.calls) writeChart(rows, method);
  }
  for (const [name, measure] of Object.entries({ ...MEASURES, soak })) {
    if (!chosen.has(name)) continue;
    const found = await measure(options);
    await stopAll();
    verdicts.push(...found);
    // Speed varies with the machine, so a missed ratio is only reported. A failed soak is a fault anywhere.
    if (name === "soak" && !found.every(({ met }) => met)) process.exitCode = 1;
  }
  if (verdicts.length > 0) printVerdicts(verdicts);
}
