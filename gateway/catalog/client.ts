import type { Caller } from "../../policies/callers/caller.ts";
import type { Era } from "../../upstreams/protocol/eras.ts";
import type { HttpHeaders } from "../../upstreams/protocol/headers.ts";
import { type JsonObject, stringifyJson } from "../../upstreams/protocol/json.ts";
import type { Roots } from "../../upstreams/protocol/questions.ts";

/** Who is asking: all that decides what they see. */
export interface Client {
  readonly caller: Caller;
  readonly slug: string;
  readonly era: Era;
  /** Those that the gateway can carry to a server. */
  readonly capabilities: JsonObject;
  /** Empty on stdio. */
  readonly headers: HttpHeaders;
  /** `viewKeyOf` this client, for a request that looks its view up again after each wait. */
  readonly viewKey?: string;
  /** Every legacy client has one. */
  readonly session?: {
    readonly id: string;
    /** Equal for sessions that see the same. */
    readonly viewKey: string;
    readonly knownRoots: Roots | undefined;
  };
}

/** Equal for clients without a session that see the same. */
export function viewKeyOf(slug: string, era: Era, capabilities: JsonObject): string {
  return `${slug} ${era} ${Object.values(capabilities).some(Boolean) ? stringifyJson(capabilities) : ""}`;
}
