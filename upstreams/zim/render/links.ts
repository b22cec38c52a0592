import { posix } from "node:path";
import { unescape as decodePercents } from "node:querystring";
import { collapse, streamHtml } from "./html.ts";

export interface Link {
  readonly type: "internal" | "external" | "media" | "anchor";
  /** As written in the page. */
  readonly url: string;
  text?: string;
  readonly title?: string;
  readonly alt?: string;
}

const mediaTags = new Set(["img", "audio", "video", "source", "embed"]);

/** Undefined for an address that leads to no page, such as a script. */
export function linkType(url: string): Link["type"] | undefined {
  // Browsers ignore blanks and control characters within a scheme.
  if (/^(javascript|vbscript|mailto|tel|data|blob|geo):|^$/i.test(url.replace(/[\s\p{Cc}]/gu, ""))) return undefined;
  if (url.startsWith("#")) return "anchor";
  // A colon alone does not make a scheme: wikis have pages such as Help:Contents.
  return /^([a-z][a-z\d+.-]*:)?\/\//i.test(url) ? "external" : "internal";
}

/** The entry path that an internal link on the page at `from` leads to. */
export function linkTarget(url: string, from: string): string {
  const path = decodePercents(url.replace(/[?#].*/s, ""));
  if (path === "") return from;
  const folder = path.startsWith("/") ? "" : from.slice(0, from.lastIndexOf("/") + 1);
  return posix.join("/", folder, path).slice(1);
}

export function extractLinks(html: string): Link[] {
  const links: Link[] = [];
  let open: Link | undefined;
  streamHtml(html, {
    onopentag(tag, { href, src, title, alt }) {
      if (tag !== "a" && !mediaTags.has(tag)) return;
      const url = (tag === "a" ? href : src)?.trim() ?? "";
      const type = url && linkType(url);
      if (!type) return;
      if (tag === "a") open = { type, url, text: "", title };
      links.push(tag === "a" && open ? open : { type: "media", url, title, alt });
    },
    ontext(text) {
      if (open) open.text += text;
    },
    onclosetag(tag) {
      if (tag !== "a" || !open) return;
      open.text = collapse(open.text ?? "");
      open = undefined;
    },
  });
  return links;
}
