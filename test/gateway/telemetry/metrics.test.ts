import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { Gateway } from "../../../gateway/gateway.ts";
import { recordEvent } from "../../../gateway/login/audit-events.ts";
import { Metrics } from "../../../gateway/telemetry/metrics.ts";
import { needs } from "../../support/programs.ts";
import { load, oneServer } from "../config/folder.ts";
import { keptLog } from "./kept-log.ts";

const promtool = needs("promtool");
const deployed = (name) => fileURLToPath(new URL(`../../../deploy/prometheus/${name}`, import.meta.url));

/** Nothing is started, so its Redis is never dialled. */
async function aGateway() {
  const policy = await load({ ...oneServer, redis: { url: "redis://127.0.0.1:1" } });
  const gateway = new Gateway(policy, "loopback", keptLog().log, new Metrics());
  onTestFinished(() => gateway.close());
  return { ...gateway, scrape: () => gateway.metrics.registry.metrics() };
}

test("an event of the audit is counted, under no label that a person or a client chose", async () => {
  const { audit, scrape } = await aGateway();
  recordEvent(audit, {
    method: "sign-in",
    caller: "invented",
    client: "invented",
    reason: "invented",
    isRefusal: true,
  });
  expect(await scrape()).toContain('modegate_events_total{event="login/sign-in",outcome="refused"} 1');
  expect(await scrape()).not.toContain("invented");
});

test("a task is counted, and so is an approved call, once for all its rounds", async () => {
  const { metrics, scrape } = await aGateway();
  const call = { mode: "work", server: "files", decision: "allow", durationMs: 1, approver: "ops" };
  for (const outcome of ["input_required", "task"]) metrics.served({ ...call, outcome }, { isCall: true });
  metrics.served({ ...call, outcome: "ok", approver: undefined }, { isCall: true });
  expect(await scrape()).toContain('modegate_approvals_total{mode="work",decision="allow"} 1');
  expect(await scrape()).toContain('modegate_tasks_total{server="files"} 1');
});

test("the alerts name only series that the gateway has", async () => {
  const scraped = await (await aGateway()).scrape();
  const named = readFileSync(deployed("alerts.yaml"), "utf8").match(/modegate_\w+/g);
  expect(named.filter((name) => !scraped.includes(`# TYPE ${name} `))).toEqual([]);
});

test.skipIf(!promtool)("promtool accepts the alerts, their unit tests and the gateway's metrics", async () => {
  const runs = [
    spawnSync(promtool, ["check", "rules", deployed("alerts.yaml")]),
    spawnSync(promtool, ["test", "rules", deployed("alerts.test.yaml")]),
    spawnSync(promtool, ["check", "metrics"], { input: await (await aGateway()).scrape() }),
  ];
  for (const { status, stdout, stderr } of runs) expect(status, `${stdout}${stderr}`).toBe(0);
});

test("a scrape has every call so far, once, however many there have been since the last", async () => {
  const metrics = new Metrics();
  const call = { mode: "ask", server: "files", decision: "allow", outcome: "ok", durationMs: 2 };
  let total = 0;
  for (const calls of [1, 0, 127, 128, 300]) {
    for (let made = 0; made < calls; made++) metrics.served(call, { isCall: true });
    total += calls;
    const text = await metrics.registry.metrics();
    expect(text).toContain(`modegate_calls_total{mode="ask",server="files",decision="allow"} ${total}\n`);
    expect(text).toContain(`modegate_call_duration_seconds_count{server="files"} ${total}\n`);
  }
});
