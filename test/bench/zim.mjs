import { execFileSync } from "node:child_process";
import {
  closeSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  readSync,
  rmSync,
  statSync,
} from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Library } from "../../dist/upstreams/zim/archive/library.js";
import { zimCommand } from "../../dist/upstreams/zim/launch.js";
import { searchText } from "../../dist/upstreams/zim/search/fulltext.js";
import { python, startLibzim } from "./zim/libzim.mjs";
import { writeSparse } from "./zim/sparse.mjs";

const articles = 100_000;
const queriesOfEachKind = 40;
// Making the archive takes minutes, so it is kept for the next run.
const folder = fileURLToPath(new URL("../../node_modules/.cache/zim-bench", import.meta.url));
const file = join(folder, "articles.zim");
const wordsFile = join(folder, "words.json");

if (!existsSync(wordsFile)) {
  console.log(`Making an archive of ${articles} articles with python3-libzim, which takes some minutes.`);
  mkdirSync(folder, { recursive: true });
  execFileSync(python, [
    fileURLToPath(new URL("zim/make-archive.py", import.meta.url)),
    file,
    `${articles}`,
    wordsFile,
  ]);
}

// Words are listed from the commonest to the rarest.
const words = JSON.parse(readFileSync(wordsFile, "utf8"));
const common = (n) => words[n % 50];
const middling = (n) => words[100 + ((n * 37) % 900)];
const rare = (n) => words[2000 + n * 101];
const kinds = {
  "one common word": (n) => common(n),
  "three common words": (n) => `${common(n)} ${common(n + 7)} ${common(n + 19)}`,
  "two middling words": (n) => `${middling(n)} ${middling(n + 500)}`,
  "one rare word": (n) => rare(n),
  "common and rare": (n) => `${common(n)} ${rare(n + 100)}`,
};
const queriesFrom = (first, count) =>
  Array.from({ length: count }, (_, n) =>
    Object.entries(kinds).map(([kind, make]) => ({ kind, query: make(first + n) })),
  ).flat();
const queries = queriesFrom(0, queriesOfEachKind);
const warmUp = queriesFrom(queriesOfEachKind, 10);

const median = (values) => values.toSorted((one, other) => one - other)[values.length >> 1];
const topTen = async (archive, query) => (await searchText(archive, query, { offset: 0, limit: 10 })).paths;

async function timed(work) {
  const start = performance.now();
  const result = await work();
  return { result, ms: performance.now() - start };
}

function check(label, holds) {
  console.log(`${holds ? "ok  " : "FAIL"} ${label}`);
  if (!holds) process.exitCode = 1;
}

/** Gives each query to both in turn, so that a busy moment slows both alike. */
async function race(search, libzim) {
  const runs = [];
  for (const { kind, query } of [...warmUp, ...queries]) {
    const ours = await timed(() => search(query));
    const theirs = await libzim.search(query);
    runs.push({ kind, ours: ours.ms, theirs: theirs.ms, agrees: ours.result.join() === theirs.paths.join() });
  }
  libzim.stop();
  return runs.slice(warmUp.length);
}

function summary(runs) {
  const [ours, theirs] = [median(runs.map((run) => run.ours)), median(runs.map((run) => run.theirs))];
  return { "Modegate ms": +ours.toFixed(2), "libzim ms": +theirs.toFixed(2), ratio: +(ours / theirs).toFixed(2) };
}

async function compareOpening() {
  const [opens, reads] = [[], []];
  const piece = Buffer.alloc(2 ** 20);
  for (let round = 0; round < 9; round++) {
    const library = new Library([folder]);
    opens.push((await timed(() => library.open(file).mainPage())).ms);
    library.close();
    const fd = openSync(file);
    const readAll = () => {
      while (readSync(fd, piece) > 0);
    };
    reads.push((await timed(readAll)).ms);
    closeSync(fd);
  }
  const [open, read] = [median(opens), median(reads)];
  check(
    `opening takes ${open.toFixed(2)} ms, ${(open / read).toFixed(3)} of the ${read.toFixed(0)} ms to read the file (under 0.1)`,
    open < read / 10,
  );
}

async function compareSearch() {
  const archive = new Library([folder]).open(file);
  const runs = await race((query) => topTen(archive, query), startLibzim(file));
  const byKind = Object.keys(kinds).map((kind) => [kind, summary(runs.filter((run) => run.kind === kind))]);
  console.table({ ...Object.fromEntries(byKind), "all queries": summary(runs) });
  const [{ ratio }, agreeing] = [summary(runs), runs.filter(({ agrees }) => agrees).length];
  check(`the median top-ten search takes ${ratio} times libzim's (at most 1.5)`, ratio <= 1.5);
  check(`${agreeing} of ${runs.length} top tens equal libzim's`, agreeing === runs.length);
}

async function measureServer() {
  const transport = new StdioClientTransport(zimCommand([folder], "advanced"));
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(transport);
  const call = async (name, args) => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    if (isError) throw new Error(content[0].text);
    return JSON.parse(content[0].text);
  };
  const search = async (query) => (await call("zim_search", { query })).results.map(({ path }) => path);
  console.table({
    "zim_search with snippets, against search and read": summary(await race(search, startLibzim(file, "--read"))),
  });
  for (let n = 0; n < 500; n++) await call("zim_get", { entry_path: `Article_${(n * 7919) % articles}` });
  const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${transport.pid}/status`, "utf8"))[1] / 1024;
  await client.close();
  check(`the server's memory peaks at ${peak.toFixed(0)} MiB (under 250)`, peak < 250);
}

async function checkLargeOffsets() {
  const scratch = mkdtempSync(join(tmpdir(), "modegate-zim-"));
  try {
    writeSparse(readFileSync(file), join(scratch, "sparse.zim"));
    const library = new Library([folder, scratch]);
    const answers = async (archive) => {
      const found = [];
      for (const { query } of warmUp) {
        const paths = await topTen(archive, query);
        found.push(paths, paths[0] && (await archive.content(archive.find(paths[0]))).read().toString());
      }
      return JSON.stringify(found);
    };
    const [plain, sparse] = [library.open("articles"), library.open("sparse")];
    check(
      "an archive with offsets past 4 GiB gives the same hits and pages",
      (await answers(plain)) === (await answers(sparse)),
    );
    library.close();
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

const mebibytes = (statSync(file).size / 2 ** 20).toFixed(0);
console.log(
  `${articles} articles, ${mebibytes} MiB; Node ${process.version}; ${cpus().length} cores, ${cpus()[0].model}`,
);
await compareSearch();
await compareOpening();
await measureServer();
await checkLargeOffsets();
