/** What AbortController does, without its several microseconds for each request on Node 20. */
export class Cancellation {
  reason: string | undefined;
  #listener: ((reason: string) => void) | undefined;

  get cancelled(): boolean {
    return this.reason !== undefined;
  }

  cancel(reason: string): void {
    if (this.cancelled) return;
    this.reason = reason;
    this.#listener?.(reason);
  }

  onCancel(listener: (reason: string) => void): void {
    const earlier = this.#listener;
    if (this.reason !== undefined) listener(this.reason);
    else if (!earlier) this.#listener = listener;
    else {
      this.#listener = (reason) => {
        earlier(reason);
        listener(reason);
      };
    }
  }
}
