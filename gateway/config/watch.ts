import { resolve } from "node:path";

const pollMs = 150;
/** Longer than a poll, so that a save in several steps is one change. */
const quietMs = 200;

/** Calls `onChange` once the files have changed and then been left alone. They need not exist. */
export async function watchFiles(files: readonly string[], onChange: () => void): Promise<{ close(): Promise<void> }> {
  if (files.length === 0) return { close: async () => {} };
  const { watch } = await import("chokidar");
  // Polling follows the path rather than the inode, so it sees through swapped symlinks and container mounts.
  const watcher = watch([...files], {
    backend: "polling",
    pollingInterval: pollMs,
    pollingBinaryInterval: pollMs,
    ignoreInitial: true,
    // The folders above a file are watched while it is missing, but nothing else in them.
    ignored: (path) => !files.some((file) => file.startsWith(resolve(path))),
  });
  let timer: NodeJS.Timeout | undefined;
  const changed = () => {
    clearTimeout(timer);
    timer = setTimeout(onChange, quietMs);
  };
  const watched = new Set<unknown>(files);
  const onEvent = (_event: unknown, path: unknown) => watched.has(path) && changed();
  // "all" leaves out a new file with the old one's mtime, and tools such as Nix give every file the same.
  watcher.on("all", onEvent).on("raw", onEvent);
  // The reload that follows says what is wrong with the file.
  watcher.on("error", changed);
  await new Promise<void>((ready) => watcher.once("ready", ready));
  return {
    close() {
      clearTimeout(timer);
      return watcher.close();
    },
  };
}
