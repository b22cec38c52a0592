import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Most tests start real processes, which a busy machine is slow to do.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
    // Node reads these certificates at every start, which can triple its cost. Only the install tests need them.
    env: { NODE_EXTRA_CA_CERTS: "", REGISTRY_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? "" },
    expect: { requireAssertions: true, poll: { timeout: 15_000, interval: 25 } },
  },
});
