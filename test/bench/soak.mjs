import { setTimeout as sleep } from "node:timers/promises";
import { Client, VERSIONS } from "./client.mjs";
import { Connection } from "./connection.mjs";
import { callJob, median } from "./load.mjs";
import { startModegate, times, until } from "./modegate.mjs";
import { atLeast, atMost } from "./targets.mjs";

const CALLERS = 4;
const CLIENTS = 16;
const CALLS_A_VISIT = 40;
const PAUSE_MS = 5;
const RECOVERY_MS = 5000;
const HEAP_SAMPLES = 40;

// An abandoned session is kept for an hour, which is longer than a soak, so sessions are abandoned in its warm-up only.
const ABANDONED_SESSIONS = 500;

const hangUpInMidCall = (client, connection) =>
  Promise.race([connection.exchange(callJob(client, "slow").next()), sleep(20)]);

/** Clients come and go while the policy is reloaded and servers are killed. The pace is steady, not the highest. */
export async function soak({ minutes }) {
  const gateway = await startModegate({ callers: CALLERS });
  const callers = gateway.tokens.map((token) => ({ ...gateway, token, killedAt: Number.NEGATIVE_INFINITY }));
  const duration = minutes * 60_000;
  const deadline = Date.now() + duration;
  const counts = { right: 0, lostToKills: 0, wrong: 0, visits: 0, reloads: 0, kills: 0 };
  const heap = [];

  function noteWrong(error) {
    if (++counts.wrong <= 10) console.error(error.message);
  }

  async function visit() {
    const turn = counts.visits++;
    const caller = callers[(turn >> 1) % CALLERS];
    const connection = new Connection(gateway.port);
    try {
      const client = await Client.open(caller, Object.keys(VERSIONS)[turn % 2], connection);
      const job = callJob(client, "echo");
      for (let call = 0; call < CALLS_A_VISIT; call++) {
        const reply = await connection.exchange(job.next());
        try {
          job.check(reply);
          counts.right++;
        } catch (error) {
          // An error is right only under the call's own id, and just after that caller's own server was killed.
          if (error.isOwnError && Date.now() - caller.killedAt < RECOVERY_MS) counts.lostToKills++;
          else noteWrong(error);
        }
        await sleep(PAUSE_MS);
      }
      if (turn % 3 === 0) await hangUpInMidCall(client, connection);
      connection.close();
      if (client.era === "legacy" && turn > 2 * ABANDONED_SESSIONS) await client.send(client.farewell());
    } finally {
      connection.close();
    }
  }

  async function reload() {
    const denied = counts.reloads % 2 === 0;
    gateway.writePolicy(denied ? { deniedTools: ["echo/hidden", "echo/large"] } : {});
    const client = await Client.open(gateway, "modern");
    const isListed = async () => (await client.listTools()).some(({ name }) => name === "echo__large");
    await until("the new policy holds", async () => (await isListed()) !== denied);
    counts.reloads++;
  }

  async function killServer() {
    const caller = callers[counts.kills++ % CALLERS];
    const client = await Client.open(caller, "modern");
    caller.killedAt = Date.now();
    await client.send(client.call("crash", { text: "" }));
  }

  async function sampleHeap() {
    heap.push((await gateway.ask("liveBytes")) / 2 ** 20);
    console.error(`heap ${heap.at(-1).toFixed(1)} MiB, ${JSON.stringify(counts)}`);
  }

  async function every(pause, act) {
    while (Date.now() + pause < deadline) {
      await sleep(pause);
      await act();
    }
  }
  await Promise.all([
    ...times(CLIENTS, () => every(PAUSE_MS, () => visit().catch(noteWrong))),
    every(Math.min(5000, duration / 5), reload),
    every(Math.min(7000, duration / 3), killServer),
    every(duration / HEAP_SAMPLES, sampleHeap),
  ]);
  await gateway.confirmAudited(counts.right);

  // The first quarter is the warm-up.
  const quarter = Math.ceil(heap.length / 4);
  const growth = median(heap.slice(-quarter)) / median(heap.slice(quarter, 2 * quarter));
  return [
    atLeast(`Right replies in a soak of ${minutes} min`, counts.right, 1),
    atMost(`Wrong replies, with ${counts.reloads} reloads and ${counts.kills} kills`, counts.wrong, 0),
    atMost("Heap in the last quarter / the second", growth, 1.05),
  ];
}
