import type { Command } from "commander";

const examples = `
It reads .roomodes and the client configs in this folder, changes none of them, and never overwrites a file.

Example:
  modegate init
  modegate check
  modegate serve
  modegate connect roo --mode code`;

export function addInitCommand(program: Command): void {
  program
    .command("init")
    .description("write a commented modegate.yaml from this folder's modes and servers")
    .addHelpText("after", examples)
    .action(async () => {
      const { initFolder } = await import("./init-folder.ts");
      process.stdout.write(await initFolder(process.cwd(), process.env));
    });
}
