// Answers every request with the bytes of one file, from memory.
import { readFileSync } from "node:fs";
import { serve } from "./serve.mjs";

const bytes = readFileSync(process.argv[2]);
serve((_body, answer) => answer(bytes));
