import * as contenders from "./contenders.mjs";

const { modegate, bareRelay, peers } = contenders;

export const atLeast = (label, value, limit) => ({ label, value, goal: `at least ${limit}`, met: value >= limit });
export const atMost = (label, value, limit) => ({ label, value, goal: `at most ${limit}`, met: value <= limit });

/** The best figure of any peer in any era, since a peer may be far slower in one of them. NaN without peers. */
function bestPeer(rows, figure, best) {
  const figures = rows.filter(({ contender }) => peers.includes(contender)).map((row) => row[figure]);
  return figures.length > 0 ? best(...figures) : Number.NaN;
}

const againstPeers = (ours, label, limit) => ({
  contenders: [ours, ...peers],
  judge: (of, rows) => [atLeast(label, of(ours).perSecond / bestPeer(rows, "perSecond", Math.max), limit)],
});

const ratio = (ours, theirs, figure, bound, label, limit) => ({
  contenders: [ours, theirs],
  judge: (of) => [bound(label, of(ours)[figure] / of(theirs)[figure], limit)],
});

const keepsPace = (ours, label) => ratio(ours, modegate, "perSecond", atLeast, `${label} / plain calls a second`, 0.6);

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
    roots: keepsPace(contenders.withRoots, "With roots"),
    http: {
      ...keepsPace(contenders.withHttpServer, "With an HTTP server"),
      // The bare relays show what the HTTP hop costs with no gateway in it.
      contenders: [contenders.withHttpServer, modegate, contenders.bareHttpRelay, bareRelay],
    },
    memory: {
      contenders: [modegate, ...peers],
      // A peer's memory depends on how it serves the era, so like is compared with like.
      judge(of, rows) {
        const { era, rssMiB } = of(modegate);
        const sameEra = rows.filter((row) => row.era === era);
        return [atMost("Memory / leanest peer", rssMiB / bestPeer(sameEra, "rssMiB", Math.min), 0.8)];
      },
    },
  },
  { latency: ratio(modegateAlone, bareRelayAlone, "p50", atMost, "p50 on one connection / bare relay", 2) },
  { large: ratio(modegateLarge, bareRelayLarge, "p50", atMost, "Time of a 10 MB result / bare relay", 1.5) },
  {
    list: {
      contenders: [modegateList, staticList],
      judge: (of) => [
        atMost("CPU a list / static route", of(modegateList).cpuMicros / of(staticList).cpuMicros, 2),
        atMost("Lists asked of the server", of(modegateList).listsAsked, 0),
      ],
    },
  },
  { scale: ratio(largePolicy, smallPolicy, "cpuMicros", atMost, "CPU a call at 10 times the policy", 1.2) },
];
