import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { cleanUp } from "../../support/cleanup.ts";

/** Runs a program until the test ends. Resolves once it listens on `port`. */
export async function startDaemon(program, args, port) {
  const child = spawn(program, args, { stdio: ["ignore", "ignore", "inherit"] });
  const exited = once(child, "exit");
  cleanUp(() => child.kill("SIGKILL") && exited);
  while (child.exitCode === null) {
    const socket = connect(port, "127.0.0.1");
    if (await once(socket, "connect").catch(() => false)) return void socket.destroy();
    await delay(25);
  }
  throw new Error(`${program} exited with ${child.exitCode}`);
}
