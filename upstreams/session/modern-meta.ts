import { implementation } from "../identity.ts";
import { Meta, MODERN_VERSION } from "../protocol/eras.ts";
import { Extension, withExtension } from "../protocol/extensions.ts";
import { type JsonObject, stringifyJson } from "../protocol/json.ts";
import type { Call } from "./pending.ts";

/** The `_meta` of a session's modern requests, in which the gateway declares itself. */
export class ModernMeta {
  #usual: string | undefined;

  constructor(private readonly capabilities: JsonObject) {}

  /** @param own What the request has of its own. */
  encode(own: JsonObject | undefined, call: Call | undefined): string {
    if (own || call?.takesTasks || call?.logLevel) return stringifyJson({ ...own, ...this.#declared(call) });
    this.#usual ??= stringifyJson(this.#declared(undefined));
    return this.#usual;
  }

  #declared(call: Call | undefined): JsonObject {
    const { capabilities } = this;
    return {
      [Meta.protocolVersion]: MODERN_VERSION,
      [Meta.clientInfo]: implementation,
      [Meta.clientCapabilities]: call?.takesTasks ? withExtension(capabilities, Extension.tasks) : capabilities,
      [Meta.logLevel]: call?.logLevel,
    };
  }
}
