import { Writable } from "node:stream";
import { MAX_BACKLOG_BYTES, SLICE_BYTES, STALL_MS } from "./slow-readers.ts";

/** Passes what is written on to a client's pipe, and fails with an error once the client has stopped reading. */
export class WatchedOutput extends Writable {
  #stall: NodeJS.Timeout | undefined;

  constructor(private readonly clientPipe: Writable) {
    super();
    clientPipe.on("error", (error) => this.destroy(error));
  }

  override _write(bytes: Buffer, encoding: BufferEncoding, done: () => void): void {
    if (this.writableLength - bytes.length > MAX_BACKLOG_BYTES) {
      this.destroy(new Error("The client reads too slowly"));
      return;
    }
    this.clientPipe.write(bytes.subarray(0, SLICE_BYTES), (error) => {
      clearTimeout(this.#stall);
      if (error || this.destroyed) return;
      if (bytes.length > SLICE_BYTES) this._write(bytes.subarray(SLICE_BYTES), encoding, done);
      else done();
    });
    if (this.clientPipe.writableLength > 0) {
      this.#stall = setTimeout(() => this.destroy(new Error("The client has stopped reading")), STALL_MS);
    }
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#stall);
    // A shutdown does not wait for a pipe that has been ended.
    this.clientPipe.end();
    done(error);
  }
}
