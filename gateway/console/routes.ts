import { readFile } from "node:fs/promises";
import type { FastifyInstance, FastifyReply } from "fastify";
import type { Gateway } from "../gateway.ts";
import { adminOnly } from "../http/admin-only.ts";

const TYPES: Readonly<Record<string, string>> = {
  html: "text/html",
  css: "text/css",
  js: "text/javascript",
  svg: "image/svg+xml",
};

const HEADERS = {
  // Trusted Types with no policy: the page cannot turn a string into markup, even by mistake.
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
};

/** The page is static and open to all. Its data is for admins. Neither is loaded until someone asks. */
export function addConsoleRoutes(app: FastifyInstance, gateway: Gateway): void {
  // The page's links are relative, so that they hold under any path prefix. They need this one address.
  app.get("/console", ({ url }, reply) =>
    /^[^?]*\/(?:\?|$)/.test(url) ? reply.redirect("../console") : sendFile(reply, "index.html"),
  );
  app.get<{ Params: { file: string } }>("/console/:file", ({ params }, reply) => sendFile(reply, params.file));
  app.all("/console/api/*", { onRequest: adminOnly(gateway) }, (_request, reply) => reply.callNotFound());
}

async function sendFile(reply: FastifyReply, name: string): Promise<FastifyReply> {
  const type = TYPES[/^[a-z-]+\.(html|css|js|svg)$/.exec(name)?.[1] ?? ""];
  const content = type && (await readFile(new URL(`page/${name}`, import.meta.url)).catch(() => undefined));
  if (content) reply.headers(HEADERS).type(`${type}; charset=utf-8`).send(content);
  else reply.callNotFound();
  return reply;
}
