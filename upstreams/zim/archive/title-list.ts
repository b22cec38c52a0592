import type { Archive } from "./archive.ts";
import { bisect } from "./bisect.ts";
import type { Entry } from "./entry.ts";

/** An archive's articles in the byte order of their titles. */
export class TitleList {
  readonly count: number;
  readonly #entryIndex: (position: number) => number;

  constructor(readonly archive: Archive) {
    const indexAt = (listAt: number, position: number) =>
      archive.file.readSmall(listAt + 4 * position, 4).readUInt32LE();
    const frontArticles = archive.locate("X", "listing/titleOrdered/v1");
    if (frontArticles?.size) {
      this.count = Math.floor(frontArticles.size / 4);
      this.#entryIndex = (position) => indexAt(frontArticles.start, position);
      return;
    }
    // The older list holds every entry, namespace by namespace. With no list at all, path order is the nearest thing.
    const { titleListAt } = archive.header;
    const { start, end } = archive.range(archive.articleNamespace);
    this.count = end - start;
    this.#entryIndex = (position) =>
      titleListAt === undefined ? start + position : indexAt(titleListAt, start + position);
  }

  at(position: number): Entry {
    return this.archive.entryAt(this.#entryIndex(position));
  }

  startingWith(prefix: string, limit: number): Entry[] {
    const key = Buffer.from(prefix);
    const first = bisect(this.count, (position) => Buffer.from(this.at(position).title).compare(key) < 0);
    const found: Entry[] = [];
    for (let position = first; position < Math.min(this.count, first + limit); position++) {
      const entry = this.at(position);
      if (!entry.title.startsWith(prefix)) break;
      found.push(entry);
    }
    return found;
  }
}
