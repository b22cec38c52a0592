import * as contenders from "./contenders.mjs";
import { median } from "./load.mjs";

const { modegate, bareRelay, peers } = contenders;

export const atLeast = (label, value, limit) => ({ label, value, goal: `at least ${limit}`, met: value >= limit });
/** With no limit, the figure is only reported. */
export const atMost = (label, value, limit) =>
  limit === undefined ? { label, value } : { label, value, goal: `at most ${limit}`, met: value <= limit };

/** Taken round by round, since a machine's speed drifts. NaN if the other was left out. */
export const medianRatio = (ours, theirs, figure) =>
  theirs ? median(ours.samples.map((sample, round) => sample[figure] / theirs.samples[round][figure])) : Number.NaN;

/** For rows of `runAfresh`: the geometric mean of each start's ratio of CPU, with its standard error. */
export function meanCpuRatio(ours, theirs, bound, label, limit) {
  const logs = ours.starts.map((start, index) => Math.log(medianRatio(start, theirs.starts[index], "cpuMicros")));
  const mean = logs.reduce((sum, log) => sum + log) / logs.length;
  const variance = logs.reduce((sum, log) => sum + (log - mean) ** 2, 0) / (logs.length - 1);
  const ratio = Math.exp(mean);
  return { ...bound(label, ratio, limit), error: ratio * Math.sqrt(variance / logs.length) };
}

const peersBy = (figure, rows) =>
  rows.filter(({ contender }) => peers.includes(contender)).sort((a, b) => a[figure] - b[figure]);

const againstPeers = (ours, label, limit) => ({
  contenders: [ours, ...peers],
  // A peer may be far slower in one era, so it is taken in its faster one.
  judge: (of, rows) => [atLeast(label, medianRatio(of(ours), peersBy("perSecond", rows).at(-1), "perSecond"), limit)],
});

const ratio = (ours, theirs, figure, bound, label, limit) => ({
  contenders: [ours, theirs],
  judge: (of) => [bound(label, medianRatio(of(ours), of(theirs), figure), limit)],
});

const cpuRatio = (ours, theirs, bound, label, limit) => ({
  contenders: [ours, theirs],
  isAfresh: true,
  judge: (of) => [meanCpuRatio(of(ours), of(theirs), bound, label, limit)],
});

const keepsPace = (ours, label) => ratio(ours, modegate, "perSecond", atLeast, `${label} / plain calls a second`, 0.6);

/** The measure `against`: this checkout's CPU a call beside another's, in a heat for each setting. */
export function heatsAgainst(main) {
  return [
    modegate,
    contenders.withRedis,
    contenders.withRoots,
    contenders.withHttpServer,
    contenders.withEventServer,
  ].map((ours) => ({
    against: cpuRatio(ours, contenders.asBuiltBy(main, ours), atMost, `CPU a call / other checkout: ${ours.name}`, 1),
  }));
}

const { modegateAlone, bareRelayAlone, modegateLarge, bareRelayLarge } = contenders;
const { modegateList, staticList, largePolicy, smallPolicy } = contenders;

/**
 * The measures, by name. Those of one heat share contenders, and so run in the same rounds. `judge` is called for
 * each era, with a function that gives a contender's figures in that era, and with every row of the heat.
 */
export const HEATS = [
  {
    calls: {
      ...againstPeers(modegate, "Calls a second / fastest peer", 5),
      contenders: [modegate, bareRelay, ...peers],
    },
    redis: againstPeers(contenders.withRedis, "Calls a second with Redis / fastest peer", 3),
    memory: {
      contenders: [modegate, ...peers],
      // A peer's memory depends on how it serves the era, so like is compared with like.
      judge(of, rows) {
        const leanest = peersBy("rssMiB", rows).find(({ era }) => era === of(modegate).era);
        return [atMost("Memory / leanest peer", medianRatio(of(modegate), leanest, "rssMiB"), 0.8)];
      },
    },
  },
  { roots: keepsPace(contenders.withRoots, "With roots") },
  { fastify: cpuRatio(contenders.throughFastify, modegate, atLeast, "CPU a call through Fastify / round it", 1.1) },
  { latency: ratio(modegateAlone, bareRelayAlone, "p50", atMost, "p50 on one connection / bare relay", 2) },
  { large: ratio(modegateLarge, bareRelayLarge, "p50", atMost, "Time of a 10 MB result / bare relay", 1.5) },
  {
    list: {
      contenders: [modegateList, staticList],
      judge: (of) => [
        atMost("CPU a list / static route", medianRatio(of(modegateList), of(staticList), "cpuMicros"), 2),
        atMost("Lists asked of the server", of(modegateList).listsAsked, 0),
      ],
    },
  },
  { scale: ratio(largePolicy, smallPolicy, "cpuMicros", atMost, "CPU a call at 10 times the policy", 1.2) },
];
