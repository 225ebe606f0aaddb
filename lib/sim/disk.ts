import type { ByteString } from '../bytes.js';
import type { Span } from '../index/span.js';
import type { NodeName } from '../ring/ring.js';
import type { Disk, MetadataCopy } from '../runtime/runtime.js';
import { type Chunk, type Operation, type ReadBounds, type Store, StoreError } from '../runtime/store.js';

type Value = string | Uint8Array;

/** Resolves when an operation's time has passed. It may never, if the process has been killed. */
export type Latency = (operation: 'read' | 'write' | 'sync') => Promise<void> | undefined;

/** What one store's files hold, and which of that a power cut would undo. */
class Platter {
  readonly #values = new Map<ByteString, Value>();
  readonly #keys: ByteString[] = [];
  #undo: Operation[] = [];

  get(key: ByteString): Value | undefined {
    return this.#values.get(key);
  }

  read({ gte, lt }: Span, { countMax, bytesMax, reverse }: ReadBounds): Chunk<Value> {
    const [first, end] = [this.#rank(gte), this.#rank(lt)];
    const pairs: [ByteString, Value][] = [];
    for (let bytes = 0; pairs.length < Math.min(countMax, end - first) && bytes <= bytesMax; ) {
      const key = this.#keys[reverse ? end - 1 - pairs.length : first + pairs.length]!;
      const value = this.#values.get(key)!;
      pairs.push([key, value]);
      bytes += key.length + value.length;
    }
    return { pairs, more: pairs.length < end - first };
  }

  write(operations: readonly Operation[]): void {
    for (const { key, value } of operations) this.#undo.push({ key, value: this.#set(key, value) });
  }

  sync(): void {
    this.#undo = [];
  }

  rollBack(): void {
    for (const { key, value } of this.#undo.splice(0).reverse()) this.#set(key, value);
  }

  #set(key: ByteString, value: Value | undefined): Value | undefined {
    const old = this.#values.get(key);
    if (value === undefined) this.#values.delete(key);
    else this.#values.set(key, value);
    if (old === undefined && value !== undefined) this.#keys.splice(this.#rank(key), 0, key);
    if (old !== undefined && value === undefined) this.#keys.splice(this.#rank(key), 1);
    return old;
  }

  /** How many keys are below this one. */
  #rank(key: ByteString): number {
    let [low, high] = [0, this.#keys.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#keys[middle]! < key) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** All that outlives a simulated process. */
export class Media {
  /** The control file under `undefined`, and the nodes' copies. */
  readonly metadata = new Map<NodeName | undefined, Uint8Array>();
  readonly platters = new Map<NodeName, Platter>();

  cutPower(): void {
    for (const platter of this.platters.values()) platter.rollBack();
  }
}

/** One process's view of the media. */
export class SimulatedDisk implements Disk {
  readonly #media: Media;
  readonly #latency: Latency;

  constructor(media: Media = new Media(), latency: Latency = () => undefined) {
    this.#media = media;
    this.#latency = latency;
  }

  readMetadata(): Promise<MetadataCopy[]> {
    return Promise.resolve(Array.from(this.#media.metadata, ([node, bytes]) => ({ node, bytes })));
  }

  /** A crash can come before the control file is replaced, or between it and the copies. */
  async writeMetadata(bytes: Uint8Array, nodes: readonly NodeName[]): Promise<Map<NodeName, string>> {
    const { metadata, platters } = this.#media;
    await this.#latency('sync');
    metadata.set(undefined, bytes);
    await this.#latency('write');
    for (const node of nodes) if (platters.has(node)) metadata.set(node, bytes);
    return new Map();
  }

  async openStore(node: NodeName, create: boolean): Promise<Store> {
    await this.#latency('sync');
    if (create) this.#media.platters.set(node, new Platter());
    const platter = this.#media.platters.get(node);
    if (!platter) throw new StoreError('absent', 'the store is missing');
    // LevelDB turns its log into a synced table as it opens.
    platter.sync();
    return new SimulatedStore(platter, this.#latency);
  }

  async discardStore(node: NodeName): Promise<void> {
    await this.#latency('write');
    this.#media.platters.delete(node);
    this.#media.metadata.delete(node);
  }

  forgetUnsynced(node: NodeName): void {
    this.#media.platters.get(node)?.rollBack();
  }

  close(): Promise<void> {
    return Promise.resolve();
  }
}

class SimulatedStore implements Store {
  readonly #platter: Platter;
  readonly #latency: Latency;
  #isClosed = false;

  constructor(platter: Platter, latency: Latency) {
    this.#platter = platter;
    this.#latency = latency;
  }

  getMany(keys: readonly ByteString[]): Promise<(Uint8Array | undefined)[]> {
    return this.#read((platter) => keys.map((key) => platter.get(key) as Uint8Array | undefined));
  }

  readText(span: Span, bounds: ReadBounds): Promise<Chunk<string>> {
    return this.#read((platter) => platter.read(span, bounds) as Chunk<string>);
  }

  readBytes(span: Span, bounds: ReadBounds): Promise<Chunk<Uint8Array>> {
    return this.#read((platter) => platter.read(span, bounds) as Chunk<Uint8Array>);
  }

  /** A crash can come before the write, or between it and its sync. */
  async write(operations: readonly Operation[], sync: boolean): Promise<void> {
    await this.#latency('write');
    this.#open().write(operations);
    if (!sync) return;
    await this.#latency('sync');
    this.#open().sync();
  }

  sizeBytes(): Promise<number> {
    return this.#read(() => 0);
  }

  compact(): Promise<void> {
    return this.#read(() => {});
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return Promise.resolve();
  }

  /** The answer may be old by the time that it arrives. */
  async #read<Result>(read: (platter: Platter) => Result): Promise<Result> {
    const result = read(this.#open());
    await this.#latency('read');
    return result;
  }

  #open(): Platter {
    if (this.#isClosed) throw new StoreError('failed', 'the store is closed');
    return this.#platter;
  }
}
