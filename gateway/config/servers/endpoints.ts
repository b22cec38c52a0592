import { unescape as percentDecode } from "node:querystring";
import type { CommandEndpoint, Endpoint, UrlEndpoint } from "../../../upstreams/endpoint.ts";
import { zimCommand } from "../../../upstreams/zim/launch.ts";
import { absolutePath } from "../files/paths.ts";
import type { ServerSettings } from "../schema.ts";
import { at, entries, items, type Node, nearest } from "../tree.ts";
import { type Template, Unset, type Variables } from "../variables.ts";
import { type Fill, fillWithSample, isHeaderValue } from "./fill.ts";

/** Builds an endpoint with one caller's values. Throws `Unset`. */
export type Recipe = (fill: Fill) => Endpoint;

export interface Ingredients {
  readonly node: Node;
  readonly settings: ServerSettings;
  readonly env: NodeJS.ProcessEnv;
  readonly variables: Variables;
  /** Reads a value's template, and reports the fault that `check` finds in it. */
  template(node: Node, check?: (sample: string) => string | undefined): Template;
}

/** Enough to find programs, a home and a temporary folder, and nothing that holds a credential. */
const safeVariables = [
  ...["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"],
  ...["APPDATA", "LOCALAPPDATA", "HOMEDRIVE", "HOMEPATH", "USERNAME", "USERPROFILE", "TEMP", "TMP"],
  ...["COMSPEC", "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT"],
];

export function pickVariables(
  env: NodeJS.ProcessEnv,
  names: readonly string[] = safeVariables,
): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => (env[name] === undefined ? [] : [[name, env[name]]])));
}

export const checkUrl = (url: string) =>
  /^https?:\/\/[^/]/i.test(url) && URL.canParse(url) ? undefined : "expected an http(s) URL";

export const checkHeaderValue = (value: string) =>
  isHeaderValue(value) ? undefined : "expected a header's value: one line of Latin-1 text";

/** HTTP clients drop the user and password of a URL, so they go into a header. */
export function urlEndpoint(endpoint: UrlEndpoint): UrlEndpoint {
  if (!URL.canParse(endpoint.url)) throw new Unset("the server's URL is not valid for this caller");
  const url = new URL(endpoint.url);
  if (!url.username && !url.password) return endpoint;
  const credentials = Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString("base64");
  url.username = url.password = "";
  return { ...endpoint, url: url.href, headers: { authorization: `Basic ${credentials}`, ...endpoint.headers } };
}

function pathRecipe(node: Node, { template }: Ingredients): (fill: Fill) => string {
  const path = template(node);
  return (fill) => absolutePath(node.source.folder, fill(path, "path"));
}

function envRecipe({ node, env, variables, template }: Ingredients): (fill: Fill) => CommandEndpoint["env"] {
  const file = at(node, "envFile");
  const base = {
    ...pickVariables(env),
    ...Object.fromEntries(file ? variables.readEnvFile(file, String(file.value)) : []),
  };
  const declared = [...entries(at(node, "env"))].map(([name, value]) => [name, template(value)] as const);
  return (fill) => ({
    ...base,
    ...Object.fromEntries(declared.map(([name, value]) => [name, fill(value, "variable")])),
  });
}

function commandRecipe(ingredients: Ingredients): Recipe {
  const { node, template } = ingredients;
  const commandNode = nearest(node, "command");
  const { folder, kind } = commandNode.source;
  const command = template(commandNode);
  const args = items(at(node, "args")).map((arg) => template(arg));
  const cwd = pathRecipe(at(node, "cwd") ?? { ...commandNode, value: "." }, ingredients);
  const env = envRecipe(ingredients);
  const isPath = /[\\/]/.test(fillWithSample(command));
  return (fill) => {
    const program = fill(command, "path");
    return {
      // To a client, a relative command is relative to the server's cwd.
      command: isPath ? absolutePath(kind === "policy" ? folder : cwd(fill), program) : program,
      args: args.map((arg) => fill(arg, "argument")),
      env: env(fill),
      cwd: cwd(fill),
    };
  };
}

function urlRecipe({ node, settings: { type }, template }: Ingredients): Recipe {
  const url = template(nearest(node, "url"), checkUrl);
  const headers = [...entries(at(node, "headers"))].map(
    ([name, value]) => [name.toLowerCase(), template(value, checkHeaderValue)] as const,
  );
  return (fill) =>
    urlEndpoint({
      url: fill(url, "URL"),
      transport: type && (type === "sse" ? type : "streamable-http"),
      headers: Object.fromEntries(headers.map(([name, value]) => [name, fill(value, "header")])),
    });
}

function zimRecipe(ingredients: Ingredients): Recipe {
  const directories = items(at(ingredients.node, "directories")).map((node) => pathRecipe(node, ingredients));
  const env = envRecipe(ingredients);
  return (fill) => {
    const paths = directories.map((directory) => directory(fill));
    return { ...zimCommand(paths, ingredients.settings.surface), env: env(fill) };
  };
}

export const recipes = { command: commandRecipe, url: urlRecipe, zim: zimRecipe };
