import type { Logger } from "pino";
import { within } from "../../upstreams/waiting.ts";
import type { RedisClient } from "./redis-client.ts";

export const COMMAND_MS = 400;
const PROBE_MS = { whileUp: 500, whileDown: 100 };

/** Knows whether Redis answers, so that only the first request of an outage waits to find out. */
export class Availability {
  isUp: boolean;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  /** @param onRecovery Redis may have lost its data. */
  constructor(
    private readonly redis: RedisClient,
    private readonly log: Logger,
    private readonly onRecovery: () => void,
  ) {
    this.isUp = redis.status === "ready";
    if (!this.isUp) log.error("Redis cannot be reached");
    redis.on("close", () => this.#down("the connection closed"));
    this.#probeLater();
  }

  /** Rejects at once during an outage. */
  async run<T>(command: (redis: RedisClient) => Promise<T>): Promise<T> {
    if (!this.isUp) throw new Error("Redis is down");
    try {
      // A Cluster client retries beyond its command timeout.
      const outcome = await within(
        COMMAND_MS + 100,
        command(this.redis).then((value) => ({ value })),
      );
      if (!outcome) throw new Error("Redis did not answer in time");
      return outcome.value;
    } catch (error) {
      this.#down(String(error));
      throw error;
    }
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  #down(cause: string): void {
    if (!this.isUp || this.#isClosed) return;
    this.isUp = false;
    this.log.error({ cause }, "Redis is down");
    this.#probeLater();
  }

  #probeLater(): void {
    clearTimeout(this.#timer);
    if (!this.#isClosed)
      this.#timer = setTimeout(() => void this.#probe(), this.isUp ? PROBE_MS.whileUp : PROBE_MS.whileDown).unref();
  }

  async #probe(): Promise<void> {
    try {
      await this.redis.ping();
      if (!this.isUp) {
        this.isUp = true;
        this.log.info("Redis is back");
        this.onRecovery();
      }
    } catch (error) {
      this.#down(String(error));
    }
    this.#probeLater();
  }
}
