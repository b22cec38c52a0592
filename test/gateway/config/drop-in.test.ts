import { join } from "node:path";
import { expect, test } from "vitest";
import { endpointOf, errorsOf, load, oneServer } from "./folder.ts";

const dropIn = (keys) => ({ headers: [], zim: [], roots: [], ...keys });
const command = ["server", "${HOME}"];
const url = "https://a.example/${HOME}";

test("a command is taken as it is, with no prefix, limit or timeout, and ./modegate.yaml is not read", async () => {
  const env = { HOME: "/h", API_KEY: "k", MODEGATE_SECRET: "s" };
  const policy = await load("not: [a policy", { dropIn: dropIn({ command }), env });
  expect(policy).toMatchObject({ dropIn: true, rateLimit: false, files: [], implicitMode: { roots: undefined } });
  expect([...policy.servers.values()]).toMatchObject([
    { name: "default", prefix: "", timeout: Infinity, idleTimeout: Infinity, enforceRoots: undefined },
  ]);
  expect(endpointOf(policy, "default")).toEqual({
    command: "server",
    args: ["${HOME}"],
    env: { HOME: "/h", API_KEY: "k" },
    cwd: policy.folder,
  });
});

test("flags give it roots, a rate limit and an isolation", async () => {
  const policy = await load(undefined, {
    dropIn: dropIn({ command, roots: ["src"], rateLimit: 5, isolation: "session" }),
  });
  expect(policy.implicitMode.roots).toEqual([join(policy.folder, "src")]);
  expect(policy.rateLimit).toEqual({ requestsPerSecond: 5, burstSize: 5, perOperation: [] });
  expect(policy.servers.get("default")).toMatchObject({ enforceRoots: true, isolation: "session" });
});

test("a URL gets its headers, and MODEGATE_URL_TOKEN as its bearer token", async () => {
  const headers = ["X-Key:  a:${HOME} ", "x-key: b"];
  const policy = await load(undefined, { dropIn: dropIn({ url, headers }), env: { MODEGATE_URL_TOKEN: "t" } });
  expect(endpointOf(policy, "default")).toEqual({
    url,
    headers: { "x-key": "a:${HOME}, b", authorization: "Bearer t" },
  });
});

test("--zim starts the bundled server on absolute directories", async () => {
  const policy = await load(undefined, { dropIn: dropIn({ zim: ["a"] }) });
  expect(policy.servers.get("default")).toMatchObject({ kind: "zim", isolation: "shared" });
  expect(endpointOf(policy, "default").args.at(-1)).toBe(join(policy.folder, "a"));
});

test("with --config it takes the file's settings and modes, and stays the only server", async () => {
  const customModes = [{ slug: "a", deniedTools: ["default/x", "files/y"] }];
  const file = { ...oneServer, customModes, auth: {}, rateLimit: { burstSize: 3 } };
  const policy = await load(file, { configFiles: ["modegate.yaml"], dropIn: dropIn({ command }) });
  expect([...policy.servers.keys(), ...policy.modes.keys()]).toEqual(["default", "a"]);
  expect(policy).toMatchObject({ auth: { tokens: [] }, rateLimit: { burstSize: 3 } });
});

test.each([
  [{ roots: ["a"] }, "exactly one of"],
  [{ command, url }, "exactly one of"],
  [{ url: "localhost:80" }, "--url: expected an http(s) URL"],
  [{ command, headers: ["a: b"] }, "--header: works only with --url"],
  [{ url, headers: ["Bearer hunter2"] }, "--header: expected 'Name: value'"],
  [{ url, headers: ["a: b\r\nc: d"] }, "one line"],
  [{ command, roots: [""] }, "--root: expected a directory"],
  [{ zim: ["a"], roots: ["a"] }, "--root: does not apply"],
  [{ zim: ["a"], isolation: "caller" }, "always shared"],
  [{ command, rateLimit: Number.NaN }, "--rate-limit"],
])("%j is refused", async (keys, message) => {
  expect(await errorsOf(undefined, { dropIn: dropIn(keys) })).toEqual([expect.stringContaining(message)]);
});
