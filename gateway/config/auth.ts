import { hash } from "node:crypto";
import type { AuthSettings, TokenSettings } from "../../policies/callers/caller.ts";
import { Secret } from "../../policies/secret.ts";
import { outsideFiles } from "./overrides.ts";
import { type Problems, placeOf } from "./problems.ts";
import type { Settings } from "./schema.ts";
import { type Node, nearest, type Origin } from "./tree.ts";
import type { Variables } from "./variables.ts";

type Written = NonNullable<Settings["auth"]>["tokens"][number];

function faultOf(token: string | undefined): string {
  if (token === undefined) return "is not set";
  return token === "" ? "is empty" : "is not one line of ASCII";
}

function hashOf(variable: string, value: string | undefined, origin: Origin, problems: Problems): string | undefined {
  // A secret store often adds a line end, which no client would send.
  const token = value?.trim();
  if (token && /^[\x20-\x7e]+$/.test(token)) return hash("sha256", token);
  // A name that is not in capitals may be the token itself, pasted in the wrong place.
  const subject = /^[A-Z_][A-Z\d_]*$/.test(variable) ? `the variable ${variable}` : "the variable that this names";
  problems.error(origin, `${subject} ${faultOf(token)}: expected a token in it`);
  return undefined;
}

function writtenHash({ env, sha256 }: Written, node: Node, variables: Variables, problems: Problems) {
  if (env !== undefined && sha256 === undefined) return hashOf(env, variables.get(env), nearest(node, "env"), problems);
  if (env === undefined && sha256 !== undefined) return sha256.toLowerCase();
  if (!node.damaged) problems.error(node, "expected exactly one of env and sha256");
  return undefined;
}

export function resolveAuth(
  root: Node,
  { auth }: Settings,
  { env, variables, problems }: { env: NodeJS.ProcessEnv; variables: Variables; problems: Problems },
): AuthSettings | undefined {
  const tokens: TokenSettings[] = [];
  const names = new Map<string, Origin>();
  const hashes = new Map<string, Origin>();

  function add({ name, modes, admin, vars }: Written, digest: string | undefined, origin: Origin): void {
    const sameName = names.get(name);
    if (sameName) problems.error(origin, `the name ${name} is taken by ${placeOf(sameName)}: expected one of its own`);
    names.set(name, origin);
    if (digest === undefined) return;
    const sameToken = hashes.get(digest);
    if (sameToken) problems.error(origin, `has the same token as ${placeOf(sameToken)}: expected one of its own`);
    hashes.set(digest, origin);
    const secrets = new Map(Object.entries(vars).map(([key, value]) => [key, new Secret(value)]));
    tokens.push({ name, sha256: new Secret(digest), modes, admin, vars: secrets });
  }

  if (env.MODEGATE_AUTH_TOKEN !== undefined) {
    const origin = outsideFiles("MODEGATE_AUTH_TOKEN");
    const digest = hashOf("MODEGATE_AUTH_TOKEN", env.MODEGATE_AUTH_TOKEN, origin, problems);
    add({ name: "default", modes: ["*"], admin: true, vars: {} }, digest, origin);
  } else if (!auth) return undefined;

  for (const [index, token] of (auth?.tokens ?? []).entries()) {
    const node = nearest(root, "auth", "tokens", index);
    add(token, writtenHash(token, node, variables, problems), node);
  }
  const oidc = auth?.oidc && { ...auth.oidc, audience: [auth.oidc.audience].flat() };
  if (tokens.length === 0 && !oidc) problems.warn(nearest(root, "auth"), "has no token, so it admits nobody over HTTP");
  return { tokens, oidc };
}
