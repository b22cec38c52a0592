import { once } from "node:events";
import { createServer } from "node:http";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";
import { cleanUp } from "../../support/cleanup.ts";

const REDIRECT_URL = "http://127.0.0.1/callback";

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  cleanUp(() => server.close().closeAllConnections());
  return { server, origin: `http://127.0.0.1:${server.address().port}` };
}

/** A real OpenID provider. `accounts` maps a login to `{ groups, seconds }`, the claim and the life of its tokens. */
export async function startLoginServer(accounts) {
  const { server, origin } = await listen();
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const provider = new Provider(origin, {
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ["test"] },
    scopes: ["openid", "offline_access", "mcp"],
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        useGrantedResource: () => true,
        getResourceServerInfo: (_context, audience) => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }),
      },
    },
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    extraTokenClaims: (_context, { accountId }) => ({ groups: accounts[accountId].groups }),
    issueRefreshToken: () => true,
    ttl: {
      AccessToken: (_context, { accountId }) => accounts[accountId].seconds ?? 600,
      ...Object.fromEntries(["Grant", "Interaction", "RefreshToken", "Session"].map((kind) => [kind, 600])),
    },
  });
  server.on("request", provider.callback());
  return { issuer: origin, stop: () => server.close().closeAllConnections() };
}

/** Does what a person does in a browser: signs in, and agrees. Gives the parameters of the final redirect. */
async function signIn(start, login) {
  const cookies = new Map();
  let url = String(start);
  let form;
  while (!url.startsWith(REDIRECT_URL)) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { method: form ? "POST" : "GET", body: form, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const page = await response.text();
    if (response.status >= 400) throw new Error(`the login failed: ${page}`);
    const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
    form = prompt && new URLSearchParams({ prompt, login, password: "any" });
    url = new URL(response.headers.get("location") ?? url, url).href;
  }
  return new URL(url).searchParams;
}

/** An SDK `authProvider` that starts out knowing nothing of the login server. */
export function person(login) {
  const saved = {};
  const kept = ["clientInformation", "tokens", "codeVerifier", "discoveryState"].flatMap((name) => [
    [name, () => saved[name]],
    [`save${name[0].toUpperCase()}${name.slice(1)}`, (value) => void Object.assign(saved, { [name]: value })],
  ]);
  return {
    ...Object.fromEntries(kept),
    saved,
    redirectUrl: REDIRECT_URL,
    clientMetadata: {
      redirect_uris: [REDIRECT_URL],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    async redirectToAuthorization(url) {
      saved.callback = await signIn(url, login);
    },
  };
}
