import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

// Loading modules makes V8 grow its young heap to 32 MiB or more, and a relay, whose objects last for one request, has
// no use for that. The flag that caps it is read before any script runs, so its growth is stopped here instead.

const ENOUGH_BYTES = 7 * 1024 * 1024;
const CHECK_MS = 250;

let growthFactor: number | undefined;

function setGrowthFactor(factor: number): void {
  if (factor !== growthFactor) setFlagsFromString(`--semi-space-growth-factor=${factor}`);
  growthFactor = factor;
}

/** Gives up a few percent of speed for a sixth of the process's memory, unless whoever started it has chosen a size. */
export function keepYoungHeapSmall(): void {
  if (/semi.space/.test(`${process.execArgv} ${process.env.NODE_OPTIONS}`)) return;
  setGrowthFactor(1);
  // V8 shrinks it again when the gateway is idle, so it must stay free to grow back.
  setInterval(() => {
    const size = getHeapSpaceStatistics().find((space) => space.space_name === "new_space")?.space_size ?? 0;
    setGrowthFactor(size < ENOUGH_BYTES ? 2 : 1);
  }, CHECK_MS).unref();
}
