import { afterAll } from "vitest";
import { cleanUpFile } from "./cleanup.ts";

// Test files share their workers, and so their modules. This alone runs again for each file.
afterAll(cleanUpFile);
