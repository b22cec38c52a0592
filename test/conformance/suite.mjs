import { spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";

const SUITE = join(import.meta.dirname, "../../node_modules/@modelcontextprotocol/conformance");

/** The checks that the suite saved for a scenario, in a folder that ends in the time of the run. */
function checksOf(scenario, folder) {
  const [file] = globSync(`server-${scenario}-[0-9][0-9][0-9][0-9]-*/checks.json`, { cwd: folder });
  const checks = file ? JSON.parse(readFileSync(join(folder, file), "utf8")) : [];
  return checks.length > 0 ? checks : [{ id: scenario, status: "FAILURE", errorMessage: "The scenario did not run." }];
}

/** Runs the official suite for one revision, and gives each scenario's checks and the suite's own verdict. */
export async function runSuite(revision, url) {
  const requirements = parse(readFileSync(join(SUITE, `requirements/${revision}.yaml`), "utf8"));
  const folder = mkdtempSync(join(tmpdir(), "modegate-conformance-"));
  try {
    const args = ["server", "--url", url, "--requirements", revision, "--output-dir", folder];
    const suite = spawn(process.execPath, [join(SUITE, "dist/index.js"), ...args], {
      stdio: ["ignore", "ignore", "inherit"],
    });
    const [exitCode] = await once(suite, "exit");
    const read = (name) => ({ name, checks: checksOf(name, folder) });
    const unscored = requirements.not_scored.filter(({ leg, reason }) => leg === "server" && reason !== "extension");
    return {
      exitCode,
      scored: requirements.server.map(read),
      unscored: unscored.map(({ scenario }) => read(scenario)),
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
