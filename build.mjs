import { execFileSync, execSync } from "node:child_process";
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, relative, sep } from "node:path";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
// `npm run typecheck` checks the types, which takes most of the compiler's time.
execSync("tsc --noCheck", { stdio: "inherit" });

// Node spends longer on finding and linking a small module than on running it, so the command's modules are joined,
// in chunks that are still loaded only when they are used. So are the libraries that every start needs. The others,
// and with them all that speak to the network, stay in node_modules, where npm can update them.
const JOINED = ["@opentelemetry/api", "commander", "cross-spawn", "lru-cache", "pino", "prom-client", "yaml", "zod"];
// To import a CommonJS library, Node first compiles a parser in WebAssembly, which keeps 4 MiB. To require it does not.
const REQUIRED = /^(fastify|@fastify\/cors|libsql)$/;
const { dependencies, optionalDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const main = "dist/gateway/cli/main.js";
const { metafile } = await build({
  entryPoints: [main],
  outdir: dirname(main),
  chunkNames: "../chunks/[name]-[hash]",
  allowOverwrite: true,
  platform: "node",
  format: "esm",
  external: Object.keys({ ...dependencies, ...optionalDependencies }).filter((name) => !JOINED.includes(name)),
  mainFields: ["module", "main"],
  // A joined CommonJS library requires nothing but Node's own modules.
  banner: { js: "const require = process.getBuiltinModule;" },
  bundle: true,
  splitting: true,
  // V8 keeps the text in memory. Names stay, for stack traces and profiles.
  minifyWhitespace: true,
  lineLimit: 120,
  metafile: true,
  plugins: [
    { name: "own-modules", setup: ({ onLoad }) => onLoad({ filter: /\.js$/ }, loadOwnModule) },
    { name: "required", setup: requireLibraries },
  ],
});
chmodSync(main, 0o755);
writeFileSync("dist/gateway/chunks/LICENSES.txt", licencesOf(Object.keys(metafile.inputs)));

function loadOwnModule({ path }) {
  const name = relative("dist", path).replaceAll(sep, "/");
  if (name.startsWith("../")) return undefined;
  const contents = readFileSync(path, "utf8")
    // A module finds the files beside it as if it had not moved. The command and its chunks are two folders below dist.
    .replaceAll("import.meta.url", `new URL(${JSON.stringify(`../../${name}`)}, import.meta.url).href`)
    // Only in this form can esbuild leave out what is not used, such as zod's translations.
    .replace('import { z } from "zod"', 'import * as z from "zod"');
  return { contents };
}

function requireLibraries({ onResolve, onLoad }) {
  onResolve({ filter: REQUIRED }, ({ path }) => ({ path, namespace: "required" }));
  onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
    contents: `import { createRequire } from "node:module"; export default createRequire(import.meta.url)("${path}");`,
  }));
}

/** The licences of the joined libraries ask that their notices go with each copy. */
function licencesOf(files) {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const notices = [...folders].map((folder) => {
    const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    if (!file) throw new Error(`${name} has no licence file, and so cannot be joined`);
    return `${name} ${version}\n\n${readFileSync(`${folder}/${file}`, "utf8")}`;
  });
  return notices.join("\n\n");
}

const pages = Object.entries({ me: "gateway/pages/browser/me", console: "gateway/console/browser" });
const outdir = "dist/gateway/pages/built";
await build({
  entryPoints: [
    { in: "gateway/pages/browser/style/base.css", out: "simple/main" },
    ...pages.flatMap(([page, folder]) =>
      ["tsx", "css"].map((kind) => ({ in: `${folder}/main.${kind}`, out: `${page}/main` })),
    ),
  ],
  outdir,
  tsconfig: "gateway/pages/browser/tsconfig.json",
  format: "esm",
  bundle: true,
  minify: true,
  // Preact's licence asks that its notice goes with each copy.
  banner: { js: `/*! This file includes Preact.\n${readFileSync("node_modules/preact/LICENSE", "utf8")}*/` },
});
for (const [page, folder] of pages) {
  cpSync(`${folder}/index.html`, `${outdir}/${page}/index.html`);
  cpSync("gateway/pages/browser/icon.svg", `${outdir}/${page}/icon.svg`);
}

for (const generator of ["dist/gateway/config/write-json-schema.js", "dist/upstreams/zim/sample/build.js"]) {
  execFileSync(process.execPath, [generator], { stdio: "inherit" });
}
