/** What AbortController does, without its several microseconds for each request on Node 20. */
export class Cancellation {
  reason: string | undefined;
  #listeners: ((reason: string) => void)[] | undefined;

  get cancelled(): boolean {
    return this.reason !== undefined;
  }

  cancel(reason: string): void {
    if (this.cancelled) return;
    this.reason = reason;
    for (const listener of this.#listeners ?? []) listener(reason);
  }

  onCancel(listener: (reason: string) => void): void {
    if (this.reason !== undefined) listener(this.reason);
    else if (this.#listeners) this.#listeners.push(listener);
    else this.#listeners = [listener];
  }
}
