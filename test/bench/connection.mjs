import { connect } from "node:net";

const READ_SIZE = 64 * 1024;
const SILENCE_MS = 30_000;

/**
 * One keep-alive HTTP/1.1 connection on a raw socket, for one request at a time. The load shares its cores with what
 * it measures, so replies are read in place: a reply's `body` is valid only until the next request.
 */
export class Connection {
  #socket;
  #buffer = Buffer.allocUnsafe(2 * READ_SIZE);
  #filled = 0;
  #reply;

  constructor(port) {
    const onread = { buffer: () => this.#freeSpace(), callback: (count) => this.#onRead(count) };
    this.#socket = connect({ host: "127.0.0.1", port, noDelay: true, onread })
      .setTimeout(SILENCE_MS, () => this.#socket.destroy(new Error(`No reply for ${SILENCE_MS} ms`)))
      .on("error", (error) => this.#reply?.reject(error))
      .on("close", () => this.#reply?.reject(new Error("The connection closed before the reply was complete")));
  }

  /** Sends a whole request, and resolves to `{ status, head, body }`. */
  exchange(bytes) {
    return new Promise((resolve, reject) => {
      if (this.#socket.destroyed) return reject(new Error("The connection is closed"));
      this.#reply = { resolve, reject, head: undefined, position: 0, length: 0, chunks: undefined };
      this.#socket.write(bytes);
    });
  }

  close() {
    this.#socket.destroy();
  }

  #freeSpace() {
    if (this.#buffer.length - this.#filled < READ_SIZE) {
      this.#buffer = Buffer.concat([this.#buffer], 2 * this.#buffer.length);
    }
    return this.#buffer.subarray(this.#filled);
  }

  #onRead(count) {
    this.#filled += count;
    const received = this.#buffer.subarray(0, this.#filled);
    const reply = this.#reply;
    if (reply.head === undefined && !readHead(received, reply)) return;
    const body = reply.chunks ? readChunks(received, reply) : readSized(received, reply);
    if (!body) return;
    this.#filled = 0;
    this.#reply = undefined;
    reply.resolve({ status: Number(reply.head.slice(9, 12)), head: reply.head, body });
  }
}

function readHead(received, reply) {
  const end = received.indexOf("\r\n\r\n", 0, "latin1");
  if (end < 0) return false;
  reply.head = received.toString("latin1", 0, end);
  reply.position = end + 4;
  const length = /\ncontent-length: *(\d+)/i.exec(reply.head);
  if (length) reply.length = Number(length[1]);
  else if (/\ntransfer-encoding: *chunked/i.test(reply.head)) reply.chunks = [];
  return true;
}

function readSized(received, { position, length }) {
  return received.length >= position + length ? received.subarray(position) : undefined;
}

function readChunks(received, reply) {
  for (;;) {
    const start = received.indexOf("\r\n", reply.position, "latin1") + 2;
    if (start < 2) return undefined;
    const end = start + Number.parseInt(received.toString("latin1", reply.position, start), 16);
    if (received.length < end + 2) return undefined;
    if (end === start) return reply.chunks.length === 1 ? reply.chunks[0] : Buffer.concat(reply.chunks);
    reply.chunks.push(received.subarray(start, end));
    reply.position = end + 2;
  }
}
