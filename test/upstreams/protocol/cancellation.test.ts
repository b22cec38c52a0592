import { expect, test } from "vitest";
import { Cancellation } from "../../../upstreams/protocol/cancellation.ts";

test("every listener hears the first reason once, however many there are and whenever they come", () => {
  const cancellation = new Cancellation();
  const heard = [];
  for (let count = 0; count < 50_000; count++) cancellation.onCancel((reason) => heard.push(reason));
  cancellation.cancel("first");
  cancellation.cancel("second");
  cancellation.onCancel((reason) => heard.push(reason));
  expect([heard.length, new Set(heard)]).toEqual([50_001, new Set(["first"])]);
});
