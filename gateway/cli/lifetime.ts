import { within } from "../../upstreams/waiting.ts";
import type { PolicySource } from "../config/load.ts";
import type { Gateway } from "../gateway.ts";
import { Reloader } from "../reload.ts";
import { flushSpans } from "../telemetry/tracing.ts";
import { UsageError } from "./usage-error.ts";

const LAST_OUTPUT_MS = 1000;

interface Lifetime {
  /** Resolves on the first SIGTERM or SIGINT. A second one ends the process at once. */
  readonly toldToStop: Promise<void>;
}

/** Opens the audit file and Redis, and follows signals and the policy's files. */
export async function begin(gateway: Gateway, source: PolicySource): Promise<Lifetime> {
  const { policy } = gateway.rules;
  const reloader = new Reloader(gateway, source);
  const toldToStop = new Promise<void>((resolve) => {
    const stop = () => (gateway.isDraining ? process.exit(1) : resolve());
    process.on("SIGTERM", stop).on("SIGINT", stop);
  });
  process.on("SIGHUP", () => {
    // Rotation must work even while the policy on disk is broken.
    try {
      gateway.audit.open(gateway.rules.policy.audit);
    } catch (error) {
      gateway.log.error({ err: error }, "the audit file cannot be reopened");
    }
    void reloader.reload();
  });
  for (const warning of policy.warnings) gateway.log.warn(warning);
  try {
    gateway.audit.open(policy.audit);
  } catch (error) {
    throw new UsageError(`audit.file cannot be opened: ${(error as Error).message}`);
  }
  await Promise.all([gateway.connectRedis(), reloader.watch()]);
  return { toldToStop };
}

/** Exits once the last output is written, whatever a library may still hold open. */
export async function exit({ log }: Gateway): Promise<never> {
  const written = [
    new Promise((resolve) => process.stdout.write("", resolve)),
    new Promise((resolve) => log.flush(resolve)),
    flushSpans(),
  ];
  await within(LAST_OUTPUT_MS, Promise.all(written));
  process.exit(0);
}
