import { hash } from "node:crypto";
import { z } from "zod";
import type { Archive } from "../archive/archive.ts";
import { badInput } from "../errors.ts";
import { within } from "./inputs.ts";

export interface PagingArguments {
  readonly cursor?: string | null;
  readonly offset?: number;
  readonly limit?: number | null;
}

interface Listing {
  readonly operation: string;
  readonly archive: Archive;
  /** All else that decides what is listed, such as the query and its filters. */
  readonly context: unknown[];
  readonly defaultLimit: number;
  readonly maxLimit: number;
}

const cursorState = z.object({
  operation: z.string(),
  archive: z.string(),
  context: z.string(),
  offset: z.int().min(0),
  limit: z.int(),
  resumeAt: z.int().min(0).optional(),
});

const digest = (value: unknown) => hash("sha256", JSON.stringify(value), "base64url").slice(0, 12);

/** A cursor needs no signature: it is a position in a list that its holder may read anyway. */
export class Paging {
  readonly offset: number;
  readonly limit: number;
  /** Where the scan that made the previous page stopped. */
  readonly resumeAt: number | undefined;
  readonly #binding: { operation: string; archive: string; context: string };

  constructor(args: PagingArguments, { operation, archive, context, defaultLimit, maxLimit }: Listing) {
    const identity = [archive.header.uuid, archive.file.size, archive.name];
    this.#binding = { operation, archive: digest(identity), context: digest(context) };
    const state = args.cursor?.trim() ? this.#decode(args.cursor) : undefined;
    this.offset = within("offset", state?.offset ?? args.offset ?? 0, 0);
    this.limit = within("limit", args.limit ?? state?.limit ?? defaultLimit, 1, maxLimit);
    this.resumeAt = state?.resumeAt;
  }

  /** The page of a list that is held whole. */
  slice<Row>(all: Row[]) {
    const results = all.slice(this.offset, this.offset + this.limit);
    return this.page(results, all.length, this.offset + this.limit < all.length);
  }

  page<Row>(results: Row[], total: number | null, hasMore: boolean, resumeAt?: number) {
    const { offset, limit } = this;
    const next = { ...this.#binding, offset: offset + results.length, limit, resumeAt };
    return {
      results,
      next_cursor: hasMore ? Buffer.from(JSON.stringify(next)).toString("base64url") : null,
      total,
      done: !hasMore,
      page_info: { offset, limit, returned_count: results.length },
    };
  }

  #decode(cursor: string) {
    let state: z.output<typeof cursorState>;
    try {
      state = cursorState.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
    } catch {
      throw badInput("The cursor is not one that this server gave out.", "cursor_decode");
    }
    const { operation, archive, context } = this.#binding;
    if (state.operation !== operation) throw badInput("The cursor belongs to another operation.", "cursor_mismatch");
    if (state.archive !== archive) throw badInput("The cursor belongs to another archive.", "cursor_context_mismatch");
    if (state.context !== context) {
      throw badInput(
        "The cursor belongs to another query. Repeat the arguments that gave it.",
        "cursor_context_mismatch",
      );
    }
    return state;
  }
}

/** The shape of a page, for a list that has no second one. */
export function onlyPage<Row>(results: Row[], limit: number, total = results.length) {
  return {
    results,
    next_cursor: null,
    total,
    done: true,
    page_info: { offset: 0, limit, returned_count: results.length },
  };
}
