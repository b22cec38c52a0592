import { expect, test } from "vitest";
// The thread runs a built file.
import { redactOnThread } from "../../../dist/gateway/pipeline/results/redact-thread.js";

const result = { content: [{ type: "text", text: "ticket T-42" }] };
const masking = (pattern) => ({ settings: { secrets: false, patterns: [pattern] }, secrets: [] });

test("a thread that crashes fails every result that it has, and the next result gets a new thread", async () => {
  const outcomes = await Promise.allSettled(["(", "T-\\d+"].map((pattern) => redactOnThread(result, masking(pattern))));
  expect(outcomes.map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  const masked = await redactOnThread(result, masking("T-\\d+"));
  expect(masked.result.content[0].text).toMatch(/^ticket \[REDACTED:[\w-]+\]$/);
});
