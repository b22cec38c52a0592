import { randomUUID } from "node:crypto";
import { Cluster } from "ioredis";
import type { Logger } from "pino";
import type { Frame } from "./frames.ts";
import type { RedisClient } from "./redis-client.ts";
import { replicaId } from "./replica-id.ts";
import type { Sealer } from "./sealer.ts";

// Redis cuts off a subscriber that is sent too much at once, so a large frame is left in a key and only named.
const MAX_PUBLISHED_CHARS = 256 * 1024;
const PARCEL_MS = 60_000;
const PARCEL = "@";
const RESUBSCRIBE_MS = 200;

/** Sealed messages between replicas, in order, over one Redis channel for each. */
export class Bus {
  #inbox: Promise<void> = Promise.resolve();
  #retry: NodeJS.Timeout | undefined;
  /** A Cluster counts the receivers of a sharded channel only. */
  readonly #isSharded: boolean;

  constructor(
    private readonly publisher: RedisClient,
    private readonly subscriber: RedisClient,
    private readonly options: {
      keyPrefix: string;
      sealer: Sealer;
      log: Logger;
      onFrame(from: string, frame: Frame): void;
    },
  ) {
    this.#isSharded = subscriber instanceof Cluster;
    subscriber.on(this.#isSharded ? "smessage" : "message", (_channel: string, text: string) => {
      this.#inbox = this.#inbox
        .then(() => this.#receive(text))
        .catch((error: unknown) => options.log.error({ err: error }, "a message from another replica was lost"));
    });
    subscriber.on("ready", () => void this.subscribe());
  }

  async subscribe(): Promise<void> {
    const channel = this.#channelOf(replicaId);
    clearTimeout(this.#retry);
    try {
      await (this.#isSharded ? this.subscriber.ssubscribe(channel) : this.subscriber.subscribe(channel));
    } catch {
      if (this.subscriber.status === "ready")
        this.#retry = setTimeout(() => void this.subscribe(), RESUBSCRIBE_MS).unref();
    }
  }

  /** False if the replica is not listening, so that it certainly did not get the frame. Rejects if that is unknown. */
  async send(to: string, frame: Frame): Promise<boolean> {
    const channel = this.#channelOf(to);
    let text = this.options.sealer.seal(JSON.stringify([replicaId, frame]), channel);
    let stored: Promise<unknown> | undefined;
    if (text.length > MAX_PUBLISHED_CHARS) {
      const name = randomUUID();
      stored = this.publisher.set(`${channel}:${name}`, text, "PX", PARCEL_MS);
      text = PARCEL + name;
    }
    const published = this.#isSharded ? this.publisher.spublish(channel, text) : this.publisher.publish(channel, text);
    const [receivers] = await Promise.all([published, stored]);
    return Number(receivers) > 0;
  }

  /** For a frame whose loss the next ping will show. */
  post(to: string, frame: Frame): void {
    this.send(to, frame).catch(() => {});
  }

  async close(): Promise<void> {
    clearTimeout(this.#retry);
    // QUIT waits for the frames that are still on their way.
    await this.publisher.quit().catch(() => this.publisher.disconnect());
    this.subscriber.disconnect();
  }

  async #receive(published: string): Promise<void> {
    const channel = this.#channelOf(replicaId);
    const sealed = published.startsWith(PARCEL)
      ? await this.publisher.getdel(`${channel}:${published.slice(1)}`)
      : published;
    const text = sealed && this.options.sealer.open(sealed, channel);
    if (!text) throw new Error("it was not sealed with this replica's key");
    const [from, frame] = JSON.parse(text) as [string, Frame];
    this.options.onFrame(from, frame);
  }

  /** The braces keep a replica's channel and parcels on one node of a Cluster, and so in order. */
  #channelOf(replica: string): string {
    return `${this.options.keyPrefix}replica:{${replica}}`;
  }
}
