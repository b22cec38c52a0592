import { ZimError } from "../errors.ts";
import { bisect } from "./bisect.ts";
import { type Content, type Extent, locateBlob, readBlob } from "./cluster.ts";
import { type Entry, type Item, isRedirect, readEntry, sortsBefore } from "./entry.ts";
import { type ArchiveFile, readUint64 } from "./file.ts";
import { type Header, readHeader } from "./header.ts";

const maxRedirects = 10;
const maxMetadataBytes = 16 * 1024;

/** One ZIM archive. Opening it reads the header only; all else is read when asked for. */
export class Archive {
  readonly header: Header;
  /** The namespace that holds the articles. */
  readonly articleNamespace: string;

  constructor(
    readonly file: ArchiveFile,
    /** What callers pass as `zim_file_path`. */
    readonly name: string,
  ) {
    this.header = readHeader(file);
    this.articleNamespace = this.header.hasContentNamespace ? "C" : "A";
  }

  entryAt(index: number): Entry {
    return readEntry(this.file, this.header, index, this.#entryPosition(index));
  }

  findIn(namespace: string, name: string): Entry | undefined {
    const key = Buffer.from(name);
    const index = this.#firstFrom(namespace, key);
    const entry = index < this.header.entryCount ? this.entryAt(index) : undefined;
    return entry?.namespace === namespace && entry.key.equals(key) ? entry : undefined;
  }

  /** Takes a path of either namespace scheme, whichever the archive has. */
  find(path: string): Entry | undefined {
    const [namespace, name] = path[1] === "/" ? [path.charAt(0), path.slice(2)] : [];
    const asGiven = () => (namespace && name ? this.findIn(namespace, name) : undefined);
    if (this.header.hasContentNamespace) {
      return this.findIn("C", path) ?? asGiven() ?? (name ? this.findIn("C", name) : undefined);
    }
    return [..."AIJ-"].reduce((found, guess) => found ?? this.findIn(guess, path), asGiven());
  }

  /** The entry indexes of a namespace: from `start` up to, but without, `end`. */
  range(namespace: string): { start: number; end: number } {
    const following = String.fromCharCode(namespace.charCodeAt(0) + 1);
    return { start: this.#firstFrom(namespace), end: this.#firstFrom(following) };
  }

  resolve(entry: Entry): Item {
    const item = this.tryResolve(entry);
    if (item) return item;
    throw new ZimError(
      "archive",
      `The redirects from "${entry.path}" form a cycle or run deeper than ${maxRedirects}.`,
    );
  }

  /** For lists, where one bad redirect should not fail the rest. */
  tryResolve(entry: Entry): Item | undefined {
    let current = entry;
    for (let depth = 0; depth < maxRedirects && isRedirect(current); depth++) current = this.entryAt(current.target);
    return isRedirect(current) ? undefined : current;
  }

  mainPage(): Item | undefined {
    const { mainPage } = this.header;
    return mainPage === undefined ? undefined : this.resolve(this.entryAt(mainPage));
  }

  async content(item: Item): Promise<Content> {
    return readBlob(this.file, this.#clusterAt(item), item.blob);
  }

  /** Where an entry lies in the file, if it exists and is stored uncompressed. */
  locate(namespace: string, name: string): Extent | undefined {
    const entry = this.findIn(namespace, name);
    const item = entry && this.resolve(entry);
    return item && locateBlob(this.file, this.#clusterAt(item), item.blob);
  }

  async metadata(name: string): Promise<string | undefined> {
    const entry = this.findIn("M", name);
    return entry && (await this.content(this.resolve(entry))).read(maxMetadataBytes).toString();
  }

  #firstFrom(namespace: string, key: Buffer = Buffer.alloc(0)): number {
    return bisect(this.header.entryCount, (index) =>
      sortsBefore(this.file, this.#entryPosition(index), namespace, key),
    );
  }

  #entryPosition(index: number): number {
    const { file, header } = this;
    if (index >= header.entryCount) throw file.damaged(`it refers to entry ${index}, which does not exist`);
    return readUint64(...file.peek(header.pathListAt + 8 * index, 8));
  }

  #clusterAt({ cluster, index }: Item): number {
    const { file, header } = this;
    if (cluster >= header.clusterCount) throw file.damaged(`entry ${index} names a cluster that does not exist`);
    return readUint64(...file.peek(header.clusterListAt + 8 * cluster, 8));
  }
}
