import { z } from "zod";
import type { Archive } from "../archive/archive.ts";
import { isText } from "../archive/entry.ts";
import { indexCapabilities } from "../search/indexes.ts";
import { archiveInput } from "./inputs.ts";
import { namespaceDescriptions } from "./namespaces.ts";
import { defineTool } from "./tool.ts";

const maxMetadataEntries = 200;
const samplesShown = 5;

export const metadataTool = defineTool({
  name: "zim_metadata",
  title: "Describe an archive",
  description: "Describes a ZIM archive: its title, language and date, its namespaces, and which indexes it has.",
  input: z.object({ zim_file_path: archiveInput }),
  async run(library, args) {
    const archive = library.open(args.zim_file_path);
    const metadata = await readMetadata(archive);
    return {
      metadata,
      namespaces: listNamespaces(archive),
      archive_identity: { uuid: archive.header.uuid, is_multipart: archive.file.isSplit },
      index_capabilities: await indexCapabilities(archive),
      counter_breakdown: metadata.Counter && countsByType(metadata.Counter),
    };
  },
});

function firstEntries(archive: Archive, namespace: string, count: number) {
  const { start, end } = archive.range(namespace);
  return Array.from({ length: Math.min(end - start, count) }, (_, at) => archive.entryAt(start + at));
}

export async function readMetadata(archive: Archive): Promise<Record<string, string>> {
  const pairs = [];
  for (const entry of firstEntries(archive, "M", maxMetadataEntries)) {
    const [name, item] = [entry.key.toString(), archive.tryResolve(entry)];
    if (item && isText(item)) pairs.push([name, await archive.metadata(name)]);
  }
  return Object.fromEntries(pairs);
}

/** Entries are sorted by namespace, so each total is exact and costs two binary searches. */
export function listNamespaces(archive: Archive) {
  return [...namespaceDescriptions].flatMap(([letter, description]) => {
    const { start, end } = archive.range(letter);
    const sample_entries = firstEntries(archive, letter, samplesShown).map(({ path, title }) => ({ path, title }));
    return end > start ? { letter, total: end - start, is_authoritative: true, description, sample_entries } : [];
  });
}

/** `text/html=12;image/png=3`. A type may have parameters of its own, as in `text/html; charset=utf-8=12`. */
function countsByType(counter: string): Record<string, number> {
  const fields = counter.split(/(?<==\d{1,12});/).map((field) => /^(.+)=(\d+);?$/.exec(field.trim()));
  return Object.fromEntries(fields.flatMap((field) => (field ? [[field[1], Number(field[2])]] : [])));
}
