import { createRemoteJWKSet, errors, type JWTVerifyGetKey, jwtVerify } from "jose";
import { isJsonObject } from "../json.ts";
import { type AuthFailure, invalid } from "./authentication.ts";
import type { OidcSettings } from "./caller.ts";
import type { Claims } from "./claims.ts";

/** Asymmetric only: under a symmetric one, the issuer's public key would serve to sign. */
const ALGORITHMS = "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519".split(" ");
const FETCH_TIMEOUT_MS = 5000;
/** Anyone can send a token with an unknown key, so this bounds how often the issuer is asked. */
const COOLDOWN_MS = 1000;
/** For `nbf`, where the issuer's clock runs ahead. Expiry is checked again, exactly, at each use. */
const CLOCK_TOLERANCE_SECONDS = 60;

class KeysUnavailable extends Error {}

/** Checks a JWT's signature against the issuer's published keys. */
export class JwtVerifier {
  readonly #settings: OidcSettings;
  #keys: Promise<JWTVerifyGetKey> | undefined;

  constructor(settings: OidcSettings) {
    this.#settings = settings;
  }

  async verify(token: string): Promise<{ readonly claims: Claims } | AuthFailure> {
    try {
      const options = { algorithms: ALGORITHMS, clockTolerance: CLOCK_TOLERANCE_SECONDS };
      return { claims: (await jwtVerify(token, this.#findKey, options)).payload };
    } catch (error) {
      return error instanceof KeysUnavailable ? { failure: "unavailable", reason: error.message } : invalid(why(error));
    }
  }

  readonly #findKey: JWTVerifyGetKey = async (header, token) => {
    try {
      this.#keys ??= this.#openKeys();
      return await (await this.#keys)(header, token);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
      const { message, cause } = error as Error & { cause?: { code?: string } };
      throw new KeysUnavailable(`the issuer's keys could not be fetched: ${cause?.code ?? message}`);
    }
  };

  async #openKeys(): Promise<JWTVerifyGetKey> {
    try {
      const url = new URL(this.#settings.jwksUri ?? (await discoverKeys(this.#settings.issuer)));
      return createRemoteJWKSet(url, { timeoutDuration: FETCH_TIMEOUT_MS, cooldownDuration: COOLDOWN_MS });
    } catch (error) {
      setTimeout(() => (this.#keys = undefined), COOLDOWN_MS).unref();
      throw error;
    }
  }
}

/** OpenID Connect Discovery, then RFC 8414, which puts the well-known part before the issuer's path. */
async function discoverKeys(issuer: string): Promise<string> {
  const { origin, pathname, protocol } = new URL(issuer);
  const path = pathname.replace(/\/$/, "");
  const signal = AbortSignal.timeout(FETCH_TIMEOUT_MS);
  for (const place of [`${path}/.well-known/openid-configuration`, `/.well-known/oauth-authorization-server${path}`]) {
    const response = await fetch(origin + place, { signal, redirect: "manual" });
    if (!response.ok) {
      await response.body?.cancel();
      continue;
    }
    const metadata = await response.json();
    if (!isJsonObject(metadata) || metadata.issuer !== issuer) {
      throw new Error("its metadata does not name auth.oidc.issuer, which must match to the last slash");
    }
    const keys = String(metadata.jwks_uri);
    if (!keys.startsWith("https://") && !keys.startsWith(`${protocol}//`)) {
      throw new Error("its metadata has no https jwks_uri");
    }
    return keys;
  }
  throw new Error("it publishes no metadata, so set auth.oidc.jwksUri");
}

/** Our own words, since some of jose's quote the token. */
function why(error: unknown): string {
  if (error instanceof errors.JWTExpired) return "the token has expired";
  if (error instanceof errors.JWTClaimValidationFailed) return `the token's ${error.claim} claim is not acceptable`;
  if (error instanceof errors.JOSEAlgNotAllowed) return "the token's algorithm is not an asymmetric one";
  if (error instanceof errors.JWKSNoMatchingKey) return "the token names no key of the issuer";
  if (error instanceof errors.JWKSMultipleMatchingKeys) return "the token does not say which key signed it";
  if (error instanceof errors.JWSSignatureVerificationFailed) return "the token's signature is wrong";
  return "the token is not a valid JWT";
}
