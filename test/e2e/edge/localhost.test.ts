import { lookup } from "node:dns/promises";
import { expect, test, vi } from "vitest";
import { safeReach } from "../../../gateway/http/reach.ts";

// A test cannot change what localhost means on its machine.
vi.mock("node:dns/promises");

test("localhost counts as loopback only where it resolves there", async () => {
  const policy = { server: { host: "localhost", allowedHosts: [] } };
  const log = { warn: vi.fn() };
  lookup.mockResolvedValue([{ address: "127.0.0.1" }, { address: "::1" }]);
  expect(await safeReach(policy, log)).toBe("loopback");
  expect(log.warn).not.toHaveBeenCalled();

  lookup.mockResolvedValue([{ address: "127.0.0.1" }, { address: "192.0.2.1" }]);
  await expect(safeReach(policy, log)).rejects.toThrow("no auth");
  expect(await safeReach({ ...policy, auth: { tokens: [] } }, log)).toBe("public");
  expect(log.warn).toHaveBeenCalledWith(expect.stringContaining("localhost"));
});
