const ENTRIES = 100;
const WINDOW_MS = 10_000;

/** Keeps a noisy server from flooding the log. */
export class LogBudget {
  #left = 0;
  #windowEnds = 0;

  spend(): boolean {
    const now = Date.now();
    if (now > this.#windowEnds) {
      this.#windowEnds = now + WINDOW_MS;
      this.#left = ENTRIES;
    }
    return this.#left-- > 0;
  }
}
