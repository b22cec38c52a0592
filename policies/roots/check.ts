import { homedir } from "node:os";
import { isAbsolute, join, posix, resolve, sep } from "node:path";
import type { Decision, RulePath } from "../decision.ts";
import type { Mode, ServerRules, ToolDefinition } from "../mode.ts";
import { worksOnTrees } from "./argument-names.ts";
import { Boundary } from "./boundary.ts";
import { DeniedPaths } from "./denied-paths.ts";
import { fileUriOf, isFileUri, literalPaths, parseFileUri } from "./file-uri.ts";
import { rewritePaths, rolesIn } from "./path-arguments.ts";
import { effectiveRoots } from "./places.ts";
import { MAX_PATHS, REFUSALS, Refused } from "./refusals.ts";
import { isForeignRooted, resolveRemote } from "./windows.ts";

export interface RootsScope {
  /** With the roots of the caller. */
  readonly mode: Pick<Mode, "slug" | "roots" | "deniedPaths">;
  readonly server: ServerRules;
  /** The client's root URIs as sent. Undefined when it has none or they are ignored: an empty list allows no path. */
  readonly clientRoots: readonly string[] | undefined;
  /** Absolute paths that are outside every root. */
  readonly protectedFiles: readonly string[];
}

/** `arguments` is what the server must receive. `message` is for the client, and shows no path but the caller's own. */
export type RootsDecision = Decision &
  ({ allowed: true; arguments?: Record<string, unknown> } | { allowed: false; message: string; argument?: string });

/** Linux's PATH_MAX. Percent-encoding can make a URI three times as long. */
const MAX_LENGTH = 4096;
/** NUL ends a path in C, and languages differ on what file a lone surrogate names. */
const isIllegal = (path: string) => path.includes("\0") || !path.isWellFormed();
/** `..` that only shows to a server that decodes, trims, or takes `\` for a separator. */
const HIDDEN_PARENT = /(?:[\\/]|%2f|%5c)(?:\.|%2e){2}[\s"']*(?:$|[\\/]|%2f|%5c)/i;
/** Somebody else's home and, on POSIX, a Windows path. */
const FOREIGN = sep === "/" ? /^~[\w.-]+(?:\/|$)|^[a-z]:[\\/]|^\\\\/i : /^~[\w.-]+(?:[\\/]|$)/;

/** With the tool's `definition`, a path is also found under a name that hides its words: `repopath` for `repoPath`. */
export function checkArguments(
  scope: RootsScope,
  toolName: string,
  args: Record<string, unknown> | undefined,
  definition?: ToolDefinition,
): RootsDecision {
  let check: PathCheck | undefined;
  let current: unknown;
  let argument: string | undefined;
  try {
    const checked = rewritePaths(args, rolesIn(scope.server, toolName, definition), (value, staysUri, name) => {
      current = value;
      argument = name;
      check ??= new PathCheck(scope, worksOnTrees(toolName));
      return check.argument(value, staysUri);
    }) as typeof args;
    if (!check) return { allowed: true, reason: "the call carries no path", arguments: checked };
    return { allowed: true, reason: "every path is inside the roots", rule: rootsRule(scope), arguments: checked };
  } catch (error) {
    const denial = withCause(scope, current, error, (wider) => checkArguments(wider, toolName, args, definition));
    return denial.allowed ? denial : { ...denial, argument };
  }
}

/** The server receives the URI as it is, so every way to read it must stay inside. Other schemes pass. */
export function checkUri(scope: RootsScope, uri: string): RootsDecision {
  if (!isFileUri(uri)) return { allowed: true, reason: "the URI names no file" };
  try {
    new PathCheck(scope, false).uri(uri);
    return { allowed: true, reason: "the file is inside the roots", rule: rootsRule(scope) };
  } catch (error) {
    return withCause(scope, uri, error, (wider) => checkUri(wider, uri));
  }
}

/** Turns the texts of one request into absolute paths, and puts them to the boundary. */
class PathCheck {
  readonly #boundary: Boundary;
  /** Where relative paths start. Undefined where one may be no file at all, as a GitHub `path` is. */
  readonly #base: string | undefined;
  readonly #onDisk: boolean;
  #paths = 0;

  constructor({ mode, server, clientRoots, protectedFiles }: RootsScope, wholeTrees: boolean) {
    const onDisk = server.kind !== "url";
    this.#onDisk = onDisk;
    const roots = effectiveRoots(mode.roots, clientRoots, onDisk);
    if (roots.length === 0) throw new Refused("no roots");
    const deniedPaths =
      mode.deniedPaths && new DeniedPaths(mode.deniedPaths, effectiveRoots(mode.roots, undefined, onDisk));
    this.#boundary = new Boundary({ roots, protectedFiles, deniedPaths, onDisk, wholeTrees });
    this.#base = server.enforceRoots || server.pathArguments ? roots[0]?.path : undefined;
  }

  argument(value: unknown, staysUri: boolean): string {
    if (++this.#paths > MAX_PATHS) throw new Refused("too many");
    if (typeof value !== "string") throw new Refused("not text");
    if (!isFileUri(value)) return this.#admit(this.#absolute(value));
    const { path, suffix } = readUri(value, this.#onDisk);
    const admitted = this.#admit(path);
    return staysUri ? fileUriOf(admitted) + suffix : admitted;
  }

  uri(uri: string): void {
    const { path } = readUri(uri, this.#onDisk);
    this.#admit(path);
    for (const literal of new Set(literalPaths(uri))) {
      if (!isAbsolute(literal)) throw new Refused("malformed");
      if (literal !== path) this.#boundary.follow(literal);
    }
  }

  #absolute(text: string): string {
    if (text.length > MAX_LENGTH || FOREIGN.test(text)) throw new Refused("malformed");
    if (isAbsolute(text)) return text;
    if (text === "~" || text.startsWith("~/") || text.startsWith(`~${sep}`)) return join(homedir(), text.slice(1));
    if (this.#base === undefined) throw new Refused("relative");
    return isForeignRooted(this.#base) ? posix.join(this.#base, text) : join(this.#base, text);
  }

  #admit(absolute: string): string {
    const path = this.#onDisk ? resolve(absolute) : resolveRemote(absolute);
    if (path.length > MAX_LENGTH || isIllegal(path) || HIDDEN_PARENT.test(path)) throw new Refused("malformed");
    return this.#boundary.admit(path);
  }
}

function readUri(uri: string, onDisk: boolean): { readonly path: string; readonly suffix: string } {
  const parsed = uri.length <= 3 * MAX_LENGTH ? parseFileUri(uri, onDisk) : undefined;
  if (!parsed || HIDDEN_PARENT.test(parsed.suffix)) throw new Refused("malformed");
  return parsed;
}

/** Where the client's own roots narrow the mode's, the check is made again without them, to tell which is the cause. */
function withCause(
  scope: RootsScope,
  value: unknown,
  thrown: unknown,
  check: (wider: RootsScope) => RootsDecision,
): RootsDecision {
  const isOutside = thrown instanceof Refused && (thrown.why === "outside" || thrown.why === "no roots");
  if (!isOutside || !scope.clientRoots || !scope.mode.roots) return denial(scope, value, thrown);
  const byMode = check({ ...scope, clientRoots: undefined });
  if (!byMode.allowed) return byMode;
  return denial(scope, value, new Refused(scope.clientRoots.length > 0 ? "outside the client's" : "client gave none"));
}

function denial(scope: RootsScope, value: unknown, thrown: unknown): RootsDecision {
  if (!(thrown instanceof Refused)) throw thrown;
  const [reason, advice] = REFUSALS[thrown.why];
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const shown = text.length > MAX_LENGTH ? `${text.slice(0, 200)}...` : text;
  const message = `Access denied: the path "${shown}" is outside the roots.${advice}`;
  const { index } = thrown;
  const rule = index === undefined ? rootsRule(scope) : ["customModes", scope.mode.slug, "deniedPaths", index];
  return { allowed: false, reason, rule, message };
}

function rootsRule({ mode, server }: RootsScope): RulePath {
  return mode.roots ? ["customModes", mode.slug, "roots"] : ["mcpServers", server.name, "enforceRoots"];
}
