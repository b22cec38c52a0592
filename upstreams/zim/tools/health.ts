import { dirname } from "node:path";
import { z } from "zod";
import type { Archive } from "../archive/archive.ts";
import { verifyChecksum } from "../archive/checksum.ts";
import type { Library } from "../archive/library.ts";
import type { Listed } from "../archive/scan.ts";
import { redacted, showable } from "../errors.ts";
import { indexCapabilities } from "../search/indexes.ts";
import { defineTool } from "./tool.ts";
import { contentLength, humanSize } from "./views.ts";

export const serverName = "modegate-zim";
const hiddenProcessId = "[REDACTED]";

export const healthTool = defineTool({
  name: "zim_health",
  title: "List and check archives",
  description:
    "Lists the ZIM archives and the server's state. With zim_file_path it verifies that archive's checksum instead, " +
    "which reads the whole file.",
  input: z.object({
    zim_file_path: z.string().nullish().describe("The archive to verify."),
    name_filter: z.string().nullish().describe("List only the archives whose name holds this text."),
  }),
  async run(library, { zim_file_path: reference, name_filter: filter }, signal) {
    return reference?.trim() ? verify(library.open(reference), signal) : report(library, filter ?? "");
  },
});

export function describeArchive({ name, path, size, modified }: Listed) {
  const directory = redacted(dirname(path));
  return { name, path: `...${name}`, directory, size: humanSize(size), size_bytes: size, modified };
}

async function verify(archive: Archive, signal: AbortSignal) {
  const checksum = await verifyChecksum(archive, signal);
  return {
    path: `...${archive.name}`,
    name: archive.name,
    is_valid: checksum?.matches ?? true,
    has_checksum: checksum !== undefined,
    checksum: checksum?.stored ?? null,
    ...(await indexCapabilities(archive)),
    uuid: archive.header.uuid,
    is_multipart: archive.file.isSplit,
  };
}

function report(library: Library, filter: string) {
  const { directories } = library.gatekeeper;
  const listed = library.list();
  const unreadable = directories.filter((directory) => !library.gatekeeper.list(directory));
  const warnings = unreadable.map((directory) => `The directory ${redacted(directory)} cannot be read.`);
  for (const { path } of listed) {
    try {
      library.open(path);
    } catch (error) {
      warnings.push(showable(error).message);
    }
  }
  if (listed.length === 0) warnings.push("The allowed directories hold no ZIM archive.");
  const recommendations = listed.length === 0 ? ["Put a .zim file from library.kiwix.org into one of them."] : [];
  const timestamp = new Date();
  return {
    health: {
      timestamp,
      status: warnings.length > 0 ? "warning" : "healthy",
      server_name: serverName,
      uptime_info: {
        process_id: hiddenProcessId,
        started_at: new Date(performance.timeOrigin),
        uptime_seconds: Math.round(process.uptime()),
      },
      configuration: { allowed_directories: directories.length },
      health_checks: {
        directories_accessible: directories.length - unreadable.length,
        zim_files_found: listed.length,
        permissions_ok: unreadable.length === 0,
      },
      recommendations,
      warnings,
    },
    configuration: {
      configuration: {
        server_name: serverName,
        allowed_directories: directories.map(redacted),
        allowed_directories_count: directories.length,
        content_max_length: contentLength.default,
        server_pid: hiddenProcessId,
      },
      diagnostics: { validation_status: warnings.length > 0 ? "warning" : "ok", warnings, recommendations },
      timestamp,
    },
    loaded_archives: listed
      .filter(({ name }) => name.toLowerCase().includes(filter.trim().toLowerCase()))
      .map(describeArchive),
  };
}
