/** Redis's reply, or a rejection once it is `ms` late. */
export function inTime<T>(ms: number, reply: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    // A busy gateway runs its timers before it reads its sockets, and must not blame Redis for its own delay.
    const timer = setTimeout(() => setImmediate(reject, new Error("Redis did not answer in time")), ms);
    reply.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
