/** Calls `onLines` with the whole lines of each chunk. Only new text is searched, so a long line costs no more. */
export function readLines(stream, onLines) {
  let partial = "";
  stream.setEncoding("utf8").on("data", (chunk) => {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    if (lines.length > 0) onLines(lines);
  });
}
