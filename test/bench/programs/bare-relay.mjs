// The least that a relay can do, and so the floor: no policy and no sessions, but each message is parsed and renumbered.
import { spawn } from "node:child_process";
import { readLines } from "./lines.mjs";
import { serve } from "./serve.mjs";

const [command, ...args] = process.argv.slice(2);
const server = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
const pending = new Map();
let lastId = 0;

readLines(server.stdout, (lines) => {
  for (const line of lines) {
    const reply = JSON.parse(line);
    const { id, answer } = pending.get(reply.id);
    pending.delete(reply.id);
    reply.id = id;
    answer(JSON.stringify(reply));
  }
});

serve((body, answer) => {
  const message = JSON.parse(body);
  if (message.id === undefined) answer();
  else {
    pending.set(++lastId, { id: message.id, answer });
    message.id = lastId;
  }
  server.stdin.write(`${JSON.stringify(message)}\n`);
});
