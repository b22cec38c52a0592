import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { ServerState, Upstream } from "../../upstreams/upstream.ts";
import type { AuditEntry } from "./audit.ts";

const STATES: readonly ServerState[] = ["idle", "starting", "ready", "needs-login", "failed"];
const SECONDS = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120];
/** Counted back to back, calls find prom-client's code in the processor's cache. A scrape first counts those that wait. */
const CALLS_PER_BATCH = 128;

type Call = Pick<AuditEntry, "mode" | "decision" | "durationMs"> & { readonly server: string };

/** What the gauges read when they are scraped. */
interface Readings {
  servers(): readonly Upstream[];
  sessions(): number;
  requestsInFlight(): number;
  parkedCalls(): number;
  bufferedBytes(): number;
  isPolicyStale(): boolean;
  /** Undefined without Redis. */
  readonly isRedisUp: (() => boolean) | undefined;
}

/** The `modegate_*` series. Every label comes from the policy or from a fixed set, never from a client. */
export class Metrics {
  readonly registry = new Registry();
  readonly #calls = new Counter({
    name: "modegate_calls_total",
    help: "Calls, prompts, reads and completions",
    labelNames: ["mode", "server", "decision"],
    registers: [this.registry],
    collect: () => this.#countCalls(),
  });
  readonly #requests = this.#counter("other_requests_total", "Lists, handshakes and other free requests", ["method"]);
  readonly #errors = this.#counter("call_errors_total", "Allowed calls that ended in a JSON-RPC error", ["server"]);
  readonly #rateLimited = this.#counter("rate_limited_total", "Calls refused by the rate limit", ["mode", "server"]);
  readonly #authFailures = this.#counter("auth_failures_total", "Requests with a missing or wrong token", []);
  readonly #reloads = this.#counter("reloads_total", "Attempts to reload the policy", ["result"]);
  readonly #redactions = this.#counter("redactions_total", "Secrets and patterns masked", ["mode", "kind"]);
  readonly #approvals = this.#counter("approvals_total", "Calls that a person has decided on", ["mode", "decision"]);
  readonly #tasks = this.#counter("tasks_total", "Calls that were answered with a task", ["server"]);
  readonly #events = this.#counter("events_total", "Sign-ins, accounts, revocations and other events of the audit", [
    "event",
    "outcome",
  ]);
  readonly #latency = new Histogram({
    name: "modegate_call_duration_seconds",
    help: "From the request to the answer, for allowed calls",
    labelNames: ["server"],
    buckets: SECONDS,
    registers: [this.registry],
    collect: () => this.#countCalls(),
  });
  readonly #uncounted: Call[] = [];

  constructor() {
    for (const result of ["applied", "rejected"]) this.#reloads.inc({ result }, 0);
  }

  addGauges({
    servers,
    sessions,
    requestsInFlight,
    parkedCalls,
    bufferedBytes,
    isPolicyStale,
    isRedisUp,
  }: Readings): void {
    this.#gauge("server_state", "1 for the state that a server is in", ["server", "state"], (gauge) => {
      for (const { settings, state: current } of servers()) {
        for (const state of STATES) gauge.set({ server: settings.name, state }, Number(current === state));
      }
    });
    this.#gauge("server_connections", "Processes or sessions held", ["server"], (gauge) => {
      for (const { settings, pool } of servers()) gauge.set({ server: settings.name }, pool.connections.length);
    });
    this.#number("policy_stale", "1 from a refused reload until a policy is applied", isPolicyStale);
    this.#number("sessions", "Legacy sessions on this replica", sessions);
    this.#number("requests_in_flight", "Requests not yet answered", requestsInFlight);
    this.#number("parked_calls", "Calls waiting for a modern client's answer", parkedCalls);
    this.#number("buffered_bytes", "What counts against limits.bufferedBytes", bufferedBytes);
    this.#gauge("memory_bytes", "Memory of the gateway's own process", ["kind"], (gauge) => {
      const { rss, heapUsed } = process.memoryUsage();
      gauge.set({ kind: "resident" }, rss);
      gauge.set({ kind: "heap" }, heapUsed);
    });
    if (isRedisUp) this.#number("redis_up", "1 while Redis answers", isRedisUp);
  }

  served(
    { mode, method, server = "", decision, outcome, durationMs, approver }: AuditEntry,
    known: { isCall?: true } | undefined,
  ): void {
    if (!known?.isCall) {
      this.#requests.inc({ method: known ? method : "unknown" });
      return;
    }
    if (this.#uncounted.push({ mode, server, decision, durationMs }) >= CALLS_PER_BATCH) this.#countCalls();
    if (outcome === "error") this.#errors.inc({ server });
    if (outcome === "task") this.#tasks.inc({ server });
    // A call of several rounds has its approver on each, and counts with its last.
    if (approver !== undefined && outcome !== "input_required") this.#approvals.inc({ mode, decision });
  }

  happened({ method = "", outcome }: AuditEntry): void {
    this.#events.inc({ event: method.replace("modegate/", ""), outcome });
  }

  rateLimited(mode: string, server: string): void {
    this.#rateLimited.inc({ mode, server });
  }

  redacted(mode: string, kind: string, count: number): void {
    this.#redactions.inc({ mode, kind }, count);
  }

  authFailed(): void {
    this.#authFailures.inc();
  }

  reloaded(result: "applied" | "rejected"): void {
    this.#reloads.inc({ result });
  }

  #countCalls(): void {
    for (const { mode, server, decision, durationMs } of this.#uncounted.splice(0)) {
      this.#calls.inc({ mode, server, decision });
      if (decision === "allow") this.#latency.observe({ server }, durationMs / 1000);
    }
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `modegate_${name}`, help, labelNames, registers: [this.registry] });
  }

  #number(name: string, help: string, read: () => number | boolean): void {
    this.#gauge(name, help, [], (gauge) => gauge.set(Number(read())));
  }

  #gauge(name: string, help: string, labelNames: string[], read: (gauge: Gauge) => void): void {
    const collect = () => {
      gauge.reset();
      read(gauge);
    };
    const gauge: Gauge = new Gauge({ name: `modegate_${name}`, help, labelNames, registers: [this.registry], collect });
  }
}
