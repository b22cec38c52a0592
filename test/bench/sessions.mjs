import { Client, describe, messageOf } from "./client.mjs";
import { Connection } from "./connection.mjs";
import { startModegate, times } from "./modegate.mjs";
import { atMost } from "./targets.mjs";

const SESSIONS = 10_000;
const WARM_UP = 400;
const CONNECTIONS = 8;

/** Each session shakes hands and lists the tools, as a client does at its start, and then keeps no connection. */
async function openSessions(gateway, count) {
  const clients = [];
  async function work() {
    const connection = new Connection(gateway.port);
    for (let opened = 0; opened < count / CONNECTIONS; opened++) {
      const client = await Client.open(gateway, "legacy", connection);
      const reply = await client.send(client.request("tools/list"), connection);
      if (!messageOf(reply).result?.tools) throw new Error(`A new session got no list: ${describe(reply)}`);
      clients.push(client);
    }
    connection.close();
  }
  await Promise.all(times(CONNECTIONS, work));
  return clients;
}

export async function measureSessions() {
  const gateway = await startModegate({ settings: { limits: { sessionsPerCaller: SESSIONS + WARM_UP } } });
  await openSessions(gateway, WARM_UP);
  const [bytesBefore, startsBefore] = [await gateway.ask("liveBytes"), gateway.serversSaw("start")];
  const clients = await openSessions(gateway, SESSIONS);
  const bytesEach = ((await gateway.ask("liveBytes")) - bytesBefore) / SESSIONS;
  const started = gateway.serversSaw("start") - startsBefore;

  // Sessions that the gateway had dropped would cost nothing.
  const connection = new Connection(gateway.port);
  for (const client of clients) {
    const reply = await client.send(client.request("ping"), connection);
    if (reply.status !== 200) throw new Error(`An idle session was lost: ${describe(reply)}`);
  }
  connection.close();
  return [
    atMost("KiB for each of 10,000 idle sessions", bytesEach / 1024, 10),
    atMost("Processes started for those sessions", started, 0),
  ];
}
