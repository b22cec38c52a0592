// Preloaded into each measured process. It keeps the process on loopback, and answers the benchmark's questions.
import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function (...args) {
  // supergateway names a port only, which would mean every interface.
  if (typeof args[0] === "number" && typeof args[1] !== "string") args.splice(1, 0, "127.0.0.1");
  this.once("listening", () => process.send(this.address()));
  return listen.apply(this, args);
};

let inspector;
async function inspect(method, params) {
  if (!inspector) {
    inspector = new (await import("node:inspector/promises")).Session();
    inspector.connect();
  }
  return inspector.post(method, params);
}

const ANSWERS = {
  usage() {
    const { user, system } = process.cpuUsage();
    return { cpuMicros: user + system, rssBytes: process.memoryUsage.rss() };
  },
  async liveBytes() {
    await inspect("HeapProfiler.collectGarbage");
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  },
  async startProfile() {
    await inspect("Profiler.enable");
    await inspect("Profiler.setSamplingInterval", { interval: 250 });
    return inspect("Profiler.start");
  },
  stopProfile: async () => (await inspect("Profiler.stop")).profile,
};

process.on("message", async (question) => process.send(await ANSWERS[question]()));
process.on("disconnect", () => process.kill(process.pid, "SIGTERM"));
process.channel.unref();
