import { median, runLoad } from "./load.mjs";
import { stopAll } from "./processes.mjs";
import { writeProfile } from "./profile.mjs";

const FIGURES = ["perSecond", "cpuMicros", "p50", "p99", "rssMiB"];
// The slower a contender, the longer its code takes to be optimised, so a short warm-up would flatter us.
const WARM_UP_SECONDS = 6;
const PROFILE_SECONDS = 4;
const listsAskedOf = (subject) => subject.serversSaw?.("tools/list") ?? 0;

async function naming(entry, work) {
  try {
    return await work();
  } catch (cause) {
    throw new Error(`${entry.contender.name} (${entry.era} client) failed`, { cause });
  }
}

/**
 * Starts each contender once for each era, warms it up, and then lets them take turns, so that a change in the
 * machine's speed falls on all alike. Gives a row of medians for each.
 */
export async function runRounds(contenders, { eras, rounds, seconds, profile }) {
  const entries = contenders.flatMap((contender) => eras.map((era) => ({ contender, era, samples: [] })));
  const load = (entry, duration) => naming(entry, () => runLoad(entry.subject, entry.jobs, duration));

  for (const entry of entries) {
    Object.assign(entry, await naming(entry, () => entry.contender.start(entry.era)));
    entry.listsBefore = listsAskedOf(entry.subject);
  }
  for (let round = 0; round <= rounds; round++) {
    console.error(round === 0 ? "Warming up" : `Round ${round} of ${rounds}`);
    for (const entry of round % 2 ? entries.toReversed() : entries) {
      entry.samples.push(await load(entry, round === 0 ? WARM_UP_SECONDS : seconds));
    }
  }

  const rows = [];
  for (const entry of entries) {
    const { contender, era, subject, samples } = entry;
    const calls = samples.reduce((sum, sample) => sum + sample.calls, 0);
    await naming(entry, () => subject.confirmAudited?.(calls));
    const medians = FIGURES.map((figure) => [figure, median(samples.slice(1).map((sample) => sample[figure]))]);
    rows.push({
      contender,
      era,
      ...Object.fromEntries(medians),
      samples: samples.slice(1),
      listsAsked: listsAskedOf(subject) - entry.listsBefore,
    });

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
