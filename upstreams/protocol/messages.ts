import { ExactNumber, isObject, type JsonObject, stringifyJson } from "./json.ts";

export type RequestId = string | number | ExactNumber;

export interface Notification {
  readonly method: string;
  readonly params?: JsonObject;
}

export interface Request extends Notification {
  readonly id: RequestId;
}

/** For a modern server. Most of its text is `_meta`, which is the same for most requests, and so comes ready to send. */
export interface ModernRequest extends Request {
  readonly params: JsonObject;
  readonly encodedMeta: string;
}

export interface ErrorObject {
  readonly code: number;
  readonly message: string;
  readonly data?: unknown;
}

export type Reply =
  | { readonly result: JsonObject; readonly error?: undefined }
  | { readonly error: ErrorObject; readonly result?: undefined };

export type Response = Reply & { readonly id: RequestId | null };
export type Message = Request | ModernRequest | Notification | Response;

export const ErrorCode = {
  parseError: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internalError: -32603,
  legacyResourceNotFound: -32002,
  legacyUrlElicitationRequired: -32042,
  headerMismatch: -32020,
  missingClientCapability: -32021,
  unsupportedVersion: -32022,
  /** The gateway's own, for each of its limits that lifts with time. */
  tooManyRequests: 429,
} as const;

export const isResponse = (message: Message): message is Response => !("method" in message);
export const isRequest = (message: Message): message is Request => "method" in message && "id" in message;

export function isRequestId(value: unknown): value is RequestId {
  return typeof value === "string" || typeof value === "number" || value instanceof ExactNumber;
}

/** A map key under which 1 and "1" differ and equal big numbers meet. */
export function idKey(id: RequestId): string | number {
  return typeof id === "number" ? id : stringifyJson(id);
}

export function errorReply(code: number, message: string, data?: unknown): Reply {
  return { error: { code, message, data } };
}

/** The message that a parsed value stands for, with nothing else of the value; undefined if it is none. */
export function toMessage(value: unknown): Message | undefined {
  if (!isObject(value) || value.jsonrpc !== "2.0") return undefined;
  const { id, method, result, error } = value;
  if (typeof method === "string") {
    const params = value.params ?? undefined;
    if (params !== undefined && !isObject(params)) return undefined;
    if (id === undefined) return { method, params };
    return isRequestId(id) ? { id, method, params } : undefined;
  }
  if (isErrorObject(error)) return { id: isRequestId(id) ? id : null, error };
  return isRequestId(id) && isObject(result) ? { id, result } : undefined;
}

function isErrorObject(value: unknown): value is ErrorObject {
  return isObject(value) && typeof value.code === "number" && typeof value.message === "string";
}

export function encodeMessage(message: Message): string {
  if (!("encodedMeta" in message)) return stringifyJson({ jsonrpc: "2.0", ...message });
  const { id, method, params, encodedMeta } = message;
  const others = stringifyJson({ jsonrpc: "2.0", id, method, params }).slice(0, -"}}".length);
  return `${others}${others.at(-1) === "{" ? "" : ","}"_meta":${encodedMeta}}}`;
}

export function metaOf(holder: JsonObject | undefined): JsonObject | undefined {
  const meta = holder?._meta;
  return isObject(meta) ? meta : undefined;
}

/** A copy without the given `_meta` keys, and without `_meta` if that leaves it empty. */
export function withoutMeta(holder: JsonObject, keys: readonly string[]): JsonObject {
  const meta = metaOf(holder);
  if (!meta) return holder;
  const all = Object.keys(meta);
  const kept = all.filter((key) => !keys.includes(key));
  if (kept.length === all.length) return holder;
  return { ...holder, _meta: kept.length > 0 ? Object.fromEntries(kept.map((key) => [key, meta[key]])) : undefined };
}
