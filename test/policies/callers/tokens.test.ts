import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { Authenticator } from "../../../policies/callers/authenticator.ts";
import { anonymous } from "../../../policies/callers/caller.ts";
import { Secret } from "../../../policies/secret.ts";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const entry = (name, token, modes = ["code"]) => ({
  name,
  sha256: new Secret(sha256(token)),
  modes,
  admin: false,
  vars: new Map(),
});
const withTokens = (...tokens) => new Authenticator({ tokens }, undefined);
const auth = withTokens(entry("ci", "s3cret"));

test("with no auth everyone is anonymous, and an auth section with no token admits nobody", () => {
  const open = new Authenticator(undefined, undefined);
  expect(open.authenticate("Bearer anything")).toBe(anonymous);
  expect([open.recall(anonymous.identity), open.named("anonymous")]).toEqual([anonymous, anonymous]);
  expect(withTokens().authenticate("Bearer anything").failure).toBe("invalid");
  expect([withTokens().recall(anonymous.identity), withTokens().named("anonymous")]).toEqual([undefined, undefined]);
});

test.each(["Bearer s3cret", "bearer s3cret", "BEARER   s3cret "])("%j gives the token's caller at once", (header) => {
  expect(auth.authenticate(header)).toBe(auth.named("ci"));
  expect(auth.authenticate(header)).toMatchObject({ id: "token:ci", name: "ci", modes: ["code"], admin: false });
});

test.each([
  [undefined, "missing"],
  ["Bearer ", "missing"],
  ["s3cret", "missing"],
  ["Basic s3cret", "missing"],
  ["Bearer s3cret2", "invalid"],
  ["Bearer S3cret", "invalid"],
  [`Bearer ${sha256("s3cret")}`, "invalid"],
])("%j is %s, and the reason does not repeat it", (header, failure) => {
  expect(auth.authenticate(header)).toEqual({ failure, reason: expect.not.stringMatching(/3cret/) });
});

test("among thousands of tokens each finds its own caller, and no stranger finds one", () => {
  const names = Array.from({ length: 3000 }, (_, index) => `caller${index}`);
  const crowd = withTokens(...names.map((name) => entry(name, `token-${name}`)));
  expect(names.map((name) => crowd.authenticate(`Bearer token-${name}`).name)).toEqual(names);
  expect(names.filter((name) => !crowd.authenticate(`Bearer wrong-${name}`).failure)).toEqual([]);
});

test("a stored identity holds no secret, and lasts only while its token does", () => {
  const stored = JSON.stringify(auth.named("ci").identity);
  expect(stored).not.toMatch(new RegExp(`s3cret|${sha256("s3cret")}`));
  const recalledBy = (...tokens) => withTokens(...tokens).recall(JSON.parse(stored));
  expect(recalledBy(entry("ci", "s3cret", ["docs"]), entry("ci", "next")).modes).toEqual(["docs"]);
  expect(recalledBy(entry("ci", "next"))).toBeUndefined();
  expect(recalledBy(entry("ops", "s3cret"))).toBeUndefined();
});

test("a token named anonymous is not the anonymous caller", () => {
  expect(withTokens(entry("anonymous", "t")).authenticate("Bearer t").id).not.toBe(anonymous.id);
});
