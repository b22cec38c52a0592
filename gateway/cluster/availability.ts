import type { Logger } from "pino";
import { inTime } from "../../policies/rate-limit/redis-deadline.ts";
import type { RedisClient } from "./redis-client.ts";

const COMMAND_MS = 400;
const PROBE_MS = { whileUp: 500, whileDown: 100 };
const PROBE_KEY_MS = 5000;
// Replicas reconnect one by one, and until then a living one looks gone.
const SETTLING_MS = 2000;

interface Reactions {
  /** Redis may have lost its data. */
  onRecovery(): void;
  /** After a recovery, every living replica has had time to come back. */
  onSettled(): void;
  /** The connection leads to a server that is not the primary, or no longer. */
  onReadOnly(): void;
}

/** Knows whether Redis answers, so that only the first request of an outage waits to find out. */
export class Availability {
  isUp: boolean;
  #recoveredAt = Number.NEGATIVE_INFINITY;
  #isSettling = false;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(
    private readonly redis: RedisClient,
    private readonly keyPrefix: string,
    private readonly log: Logger,
    private readonly reactions: Reactions,
  ) {
    this.isUp = redis.status === "ready";
    redis.on("close", () => this.#down("the connection closed"));
    this.#probeLater();
  }

  /** Whether Redis has been up for long enough that every living replica is back on it. */
  get isSettled(): boolean {
    return this.isUp && performance.now() - this.#recoveredAt > SETTLING_MS;
  }

  /** Rejects at once during an outage. */
  async run<T>(command: (redis: RedisClient) => Promise<T>): Promise<T> {
    if (!this.isUp) throw new Error("Redis is down");
    try {
      return await inTime(COMMAND_MS, command(this.redis));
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
    if (this.#isClosed) return;
    this.#timer = setTimeout(() => void this.#probe(), this.isUp ? PROBE_MS.whileUp : PROBE_MS.whileDown).unref();
  }

  /** It writes, so that a Redis that is read-only or out of memory does not pass for healthy. */
  async #probe(): Promise<void> {
    try {
      await inTime(COMMAND_MS, this.redis.set(`${this.keyPrefix}probe`, "", "PX", PROBE_KEY_MS));
      if (!this.isUp) {
        this.isUp = true;
        this.#recoveredAt = performance.now();
        this.#isSettling = true;
        this.log.info("Redis is back");
        this.reactions.onRecovery();
      } else if (this.#isSettling && this.isSettled) {
        this.#isSettling = false;
        this.reactions.onSettled();
      }
    } catch (error) {
      this.#down(String(error));
      if (String(error).includes("READONLY") && !this.#isClosed) this.reactions.onReadOnly();
    }
    this.#probeLater();
  }
}
