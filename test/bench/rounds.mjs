import { median, runLoad } from "./load.mjs";
import { stopAll } from "./processes.mjs";
import { writeProfile } from "./profile.mjs";

const FIGURES = ["perSecond", "cpuMicros", "p50", "p99", "rssMiB"];
// The slower a contender, the longer its code takes to be optimised, so a short warm-up would flatter us.
const WARM_UP_SECONDS = 6;
const WARM_UP_TURNS = 12;
// A process that has waited for its turn has had its heap shrunk, and is slow for a moment.
const LEAD_IN_SECONDS = 0.5;
const SHORT_TURNS = 10;
const SHORT_LEAD_IN_SECONDS = 0.02;
const ROUNDS_PER_START = 3;
const PROFILE_SECONDS = 4;
const listsAskedOf = (subject) => subject.serversSaw?.("tools/list") ?? 0;

async function naming(entry, work) {
  try {
    return await work();
  } catch (cause) {
    throw new Error(`${entry.contender.name} (${entry.era} client) failed`, { cause });
  }
}

async function load(entry, seconds) {
  const sample = await naming(entry, () => runLoad(entry.subject, entry.jobs, seconds));
  entry.calls += sample.calls;
  return sample;
}

/**
 * For a ratio of CPU that is close to 1. A shared machine's speed changes by a fifth from one second to the next, so
 * the same time is spent in many short turns, between which no heap shrinks.
 */
export const inShortTurns = ({ rounds, seconds, ...options }) => ({
  ...options,
  rounds: rounds * SHORT_TURNS,
  seconds: seconds / SHORT_TURNS,
  leadIn: SHORT_LEAD_IN_SECONDS,
});

const mediansOf = (samples) =>
  Object.fromEntries(FIGURES.map((figure) => [figure, median(samples.map((sample) => sample[figure]))]));

/**
 * Starts each contender for each era, warms it up, and then lets them take turns, so that a change in the
 * machine's speed falls on all alike. Gives a row of medians for each.
 */
export async function runRounds(contenders, { eras, rounds, seconds, profile, leadIn = LEAD_IN_SECONDS }) {
  const entries = contenders.flatMap((contender) => eras.map((era) => ({ contender, era, samples: [], calls: 0 })));
  for (const entry of entries) {
    Object.assign(entry, await naming(entry, () => entry.contender.start(entry.era)));
    entry.listsBefore = listsAskedOf(entry.subject);
  }
  console.error("Warming up");
  for (let turn = 0; turn < WARM_UP_TURNS; turn++) {
    for (const entry of entries) await load(entry, WARM_UP_SECONDS / WARM_UP_TURNS);
  }
  for (let round = 1; round <= rounds; round++) {
    if (round % Math.ceil(rounds / 10) === 0) console.error(`Round ${round} of ${rounds}`);
    for (const entry of round % 2 ? entries.toReversed() : entries) {
      await load(entry, leadIn);
      entry.samples.push(await load(entry, seconds));
    }
  }

  for (const entry of entries) await naming(entry, () => entry.subject.confirmAudited?.(entry.calls));
  const rows = entries.map(({ contender, era, subject, samples, listsBefore }) => ({
    contender,
    era,
    ...mediansOf(samples),
    samples,
    listsAsked: listsAskedOf(subject) - listsBefore,
  }));

  for (const entry of entries) {
    const { contender, era, subject } = entry;
    // Profiling slows a process, so it has a round of its own.
    if (profile && contender.name.startsWith("Modegate")) {
      await subject.ask("startProfile");
      await load(entry, PROFILE_SECONDS);
      writeProfile(await subject.ask("stopProfile"), profile, `${contender.name} ${era}`);
    }
  }
  await stopAll();
  return rows;
}

/**
 * Two processes of one build differ by up to a tenth for life, so this starts the contenders afresh `rounds` times,
 * and has them take short turns. A row's `starts` are the rows of its processes.
 */
export async function runAfresh(contenders, options) {
  const runs = [];
  for (let start = 0; start < options.rounds; start++) {
    const rotated = contenders.map((_, index) => contenders[(index + start) % contenders.length]);
    const profile = start === 0 && options.profile;
    runs.push(await runRounds(rotated, inShortTurns({ ...options, rounds: ROUNDS_PER_START, profile })));
  }
  return runs[0].map(({ contender, era }) => {
    const starts = runs.flat().filter((row) => row.contender === contender && row.era === era);
    return { contender, era, ...mediansOf(starts), starts };
  });
}
