import { startGateway } from "./gateway.ts";

const preload = new URL("../fixtures/movable-clock.mjs", import.meta.url);

/** A gateway whose time can be moved on with `skip(seconds)`, and whose `timers()` can be counted. */
export async function startGatewayWithClock(policy, options) {
  const gateway = await startGateway(policy, { ...options, env: { NODE_OPTIONS: `--import=${preload}` } });
  const [, port] = /The clock is on port (\d+)/.exec(gateway.output.stdout);
  const skip = async (seconds) => Number(await (await fetch(`http://127.0.0.1:${port}/${seconds}`)).text());
  return { ...gateway, skip, timers: () => skip(0) };
}
