import { Client, messageOf } from "./client.mjs";
import { callJob } from "./load.mjs";
import { startModegate, times } from "./modegate.mjs";
import { printFigures } from "./report.mjs";
import { runAfresh } from "./rounds.mjs";
import { atMost, meanCpuRatio } from "./targets.mjs";

export const ARGS = { env: "staging", limit: 10, sql: "select id, name from users where id = 7" };

// Each covers the tool and none matches, so every call evaluates all twenty.
const callRules = times(4, (n) => [
  { unless: `args.sql.matches("(?i)^\\\\s*(select|show${n})\\\\b")`, action: "deny" },
  { when: `args.env == "prod${n}"`, action: "approve" },
  { when: `args.limit > ${100 + n}`, action: "confirm" },
  { when: `has(args.force${n}) && caller.name != "ops"`, action: "deny" },
  { when: `args.text.contains("forbidden${n}")`, action: "deny" },
])
  .flat()
  .map((rule) => ({ tools: ["echo/*"], ...rule }));
export const GUARDED = { callRules, redact: { secrets: true } };

/** A figure counts only if the rules and redaction were on, or off, as they should be. */
export async function confirmGuards(client, areOn) {
  const echo = async (text) => messageOf(await client.send(client.call("echo", { ...ARGS, text }))).result;
  const isDenied = (await echo("forbidden3")).isError === true;
  const isMasked = (await echo(`ghp_${"a1B2".repeat(9)}`)).content[0].text.includes("[REDACTED");
  if (isDenied !== areOn || isMasked !== areOn) throw new Error(`Rules on: ${isDenied}. Redaction on: ${isMasked}`);
}

const contender = (name, customModes) => ({
  name,
  async start(era) {
    const subject = await startModegate({ settings: { customModes } });
    const client = await Client.open(subject, era);
    await confirmGuards(client, "callRules" in customModes[0]);
    return { subject, jobs: times(16, () => callJob(client, "echo", { args: ARGS })) };
  },
});

/** In one era, since the stages are the same in both. */
export async function measureRules(options) {
  const bench = { slug: "bench", deniedTools: ["echo/hidden"] };
  const contenders = [
    contender("Modegate", [bench]),
    contender("Modegate, 20 rules and redaction", [{ ...bench, ...GUARDED }]),
    contender("Modegate, those in another mode", [bench, { slug: "other", ...GUARDED }]),
  ];
  const rows = await runAfresh(contenders, { ...options, eras: options.eras.slice(-1) });
  printFigures(rows);
  const [plain, ruled, beside] = rows;
  return [
    meanCpuRatio(ruled, plain, atMost, "CPU a call, 20 rules and redaction / neither", 1.25),
    // Two contenders with the same policy differ by about this much.
    meanCpuRatio(beside, plain, atMost, "CPU a call, a mode with neither / a policy with neither", 1.05),
  ];
}
