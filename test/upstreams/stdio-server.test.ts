import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const transport = new URL("../../dist/upstreams/transports/stdio.js", import.meta.url);

const program = `
  import { closeSync, openSync } from "node:fs";
  import { StdioTransport } from "${transport}";
  const start = async () => new StdioTransport({ command: "cat", args: [], env: process.env }, { closed() {} }).close();
  const held = [];
  try {
    for (;;) held.push(openSync("/dev/null"));
  } catch {}
  const failure = await start().catch(({ message }) => message);
  for (const descriptor of held) closeSync(descriptor);
  await start();
  console.log(failure);
`;

test("a server that cannot start for want of file descriptors says so, and starts once there are enough", async () => {
  const command = ["-c", 'ulimit -n 200 && exec "$@"', "sh", process.execPath, "--input-type=module", "-e", program];
  const { stdout } = await promisify(execFile)("sh", command);
  expect(stdout).toBe("could not be started (too many open files)\n");
});
