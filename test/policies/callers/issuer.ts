import { once } from "node:events";
import { createServer } from "node:http";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { onTestFinished } from "vitest";

export const AUDIENCE = "https://mcp.example.com";

/** An issuer on loopback whose documents a test may change or take away. */
export async function anIssuer() {
  const documents = new Map();
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    response.writeHead(documents.has(request.url) ? 200 : 404).end(JSON.stringify(documents.get(request.url)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());

  const origin = `http://127.0.0.1:${server.address().port}`;
  const url = `${origin}/realm`;
  const metadata = { issuer: url, jwks_uri: `${origin}/keys` };
  documents.set("/realm/.well-known/openid-configuration", metadata);

  let signer;
  async function rotate(alg = "ES256") {
    const { publicKey, privateKey } = await generateKeyPair(alg);
    signer = { key: privateKey, header: { alg, kid: crypto.randomUUID() } };
    documents.set("/keys", { keys: [{ ...(await exportJWK(publicKey)), ...signer.header }] });
  }
  await rotate();

  function bearer(claims = {}, { key = signer.key, ...header } = {}) {
    const usual = { iss: url, aud: AUDIENCE, sub: "ada", scope: "openid mcp", exp: Date.now() / 1000 + 600 };
    const token = new SignJWT({ ...usual, ...claims }).setProtectedHeader({ ...signer.header, ...header });
    return token.sign(key).then((jwt) => `Bearer ${jwt}`);
  }
  return { url, metadata, documents, requests, rotate, bearer };
}
