/**
 * Why a request has no reply from its server.
 * - `unreachable`, `session-lost`, `refused`: it provably did not run.
 * - `broken`, `timeout`: it may have.
 */
export type FailureKind = "unreachable" | "session-lost" | "refused" | "broken" | "timeout" | "oversize" | "cancelled";

export class UpstreamFailure extends Error {
  /**
   * @param message Completes "The server NAME ...". Clients see it, so it holds nothing that the server wrote.
   * @param detail For the log and for admins.
   */
  constructor(
    readonly kind: FailureKind,
    message: string,
    readonly detail?: string,
  ) {
    super(message);
  }

  get fullText(): string {
    return this.detail ? `${this.message}: ${this.detail}` : this.message;
  }
}

export function oversizeFailure(limit: number): UpstreamFailure {
  return new UpstreamFailure("oversize", `sent a result over limits.resultBytes (${limit} bytes)`);
}

export function sessionLost(): UpstreamFailure {
  return new UpstreamFailure("session-lost", "no longer knows the gateway's session");
}

export function asFailure(error: unknown): UpstreamFailure {
  return error instanceof UpstreamFailure ? error : new UpstreamFailure("broken", "failed", String(error));
}
