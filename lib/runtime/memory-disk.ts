import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { NodeName } from '../ring/ring.js';
import type { ByteString, Span } from '../util/bytes.js';
import { openBackupDirectory } from './backup-directory.js';
import { loadDiskLevel } from './disk-level.js';
import { syncDirectory, syncFile } from './files.js';
import { asGiven, type Level, LevelStore, sizeOf, type Value } from './level-store.js';
import { logsAmong } from './leveldb/manifest.js';
import { MemoryLevel } from './memory-level.js';
import type { BackupTarget, CopyProgress, Disk, MetadataCopy, StoreCopier } from './runtime.js';
import { type Chunk, type Operation, type ReadBounds, type Store, StoreError } from './store.js';
import { systemClock } from './system.js';

/** Keeps a cluster in memory. A store outlives its node's stops, as a directory would. */
export class MemoryDisk implements Disk {
  #metadata: Uint8Array | undefined;
  /** The databases stay open while their nodes are stopped, so that a backup can read them. */
  readonly #levels = new Map<NodeName, MemoryLevel<string, Value>>();

  readMetadata(): Promise<MetadataCopy[]> {
    return Promise.resolve(this.#metadata ? [{ node: undefined, bytes: this.#metadata }] : []);
  }

  writeMetadata(bytes: Uint8Array): Promise<Map<NodeName, string>> {
    this.#metadata = bytes;
    return Promise.resolve(new Map());
  }

  async openStore(node: NodeName, create: boolean): Promise<Store> {
    if (create) this.#levels.set(node, new MemoryLevel({ storeEncoding: 'utf8', valueEncoding: asGiven('utf8') }));
    const level = this.#levelOf(node);
    await level.open();
    return new MemoryStore(level as unknown as Level);
  }

  discardStore(node: NodeName): Promise<void> {
    this.#levels.delete(node);
    return Promise.resolve();
  }

  beginBackup(dir: string): Promise<BackupTarget> {
    return openBackupDirectory(
      dir,
      [],
      (node, to, progress) => new MemoryCopier(() => this.#levelOf(node), to, progress),
    );
  }

  close(): Promise<void> {
    this.#levels.clear();
    return Promise.resolve();
  }

  #levelOf(node: NodeName): MemoryLevel<string, Value> {
    const level = this.#levels.get(node);
    if (!level) throw new StoreError('absent', 'the store is missing');
    return level;
  }
}

class MemoryStore extends LevelStore {
  #isClosed = false;
  #lastWrite: Promise<void> | undefined;

  constructor(level: Level) {
    super(level, false, (start) => this.#refuseIfClosed() ?? start());
  }

  override getMany(keys: readonly ByteString[]): Promise<(Uint8Array | undefined)[]> {
    return this.#refuseIfClosed() ?? super.getMany(keys);
  }

  override async readText(span: Span, bounds: ReadBounds): Promise<Chunk<string>> {
    if (systemClock.isStarved()) await systemClock.yield();
    return cut(await super.readText(span, bounds), bounds.bytesMax);
  }

  override async readBytes(span: Span, bounds: ReadBounds): Promise<Chunk<Uint8Array>> {
    if (systemClock.isStarved()) await systemClock.yield();
    return cut(await super.readBytes(span, bounds), bounds.bytesMax);
  }

  override write(operations: readonly Operation[], sync: boolean): Promise<void> {
    return (this.#lastWrite = super.write(operations, sync));
  }

  override async close(): Promise<void> {
    this.#isClosed = true;
    await this.#lastWrite?.catch(() => {});
  }

  #refuseIfClosed(): Promise<never> | undefined {
    return this.#isClosed ? Promise.reject(new StoreError('failed', 'the store is closed')) : undefined;
  }
}

/** Cuts a chunk down to `bytesMax`, since memory-level has no such bound. */
function cut<Read extends Value>(chunk: Chunk<Read>, bytesMax: number): Chunk<Read> {
  let bytes = 0;
  const count = chunk.pairs.findIndex(([key, value]) => (bytes += key.length + value.length) > bytesMax) + 1;
  return count === 0 || count === chunk.pairs.length ? chunk : { pairs: chunk.pairs.slice(0, count), more: true };
}

type Source = MemoryLevel<string, Value>;

const BATCH_COUNT = 1024;

/** Writes a snapshot of a store in memory to a new LevelDB. */
export class MemoryCopier implements StoreCopier {
  #captured: { readonly level: Source; readonly snapshot: ReturnType<Source['snapshot']> } | undefined;

  constructor(
    private readonly source: () => Source,
    private readonly to: string,
    private readonly progress: CopyProgress,
  ) {}

  /** A snapshot costs nothing, so nothing need be copied before it. */
  async copyAhead(): Promise<void> {}

  async capture(): Promise<void> {
    const level = this.source();
    this.#captured = { level, snapshot: level.snapshot() };
  }

  async finish(): Promise<void> {
    for await (const pairs of this.#batches()) this.progress.expect(sizeOf(pairs));
    const OnDisk = await loadDiskLevel();
    const copy = new OnDisk(this.to, { valueEncoding: asGiven('buffer') });
    await copy.open();
    try {
      for await (const pairs of this.#batches()) {
        const batch = copy.batch();
        for (const [key, value] of pairs) batch.put(key, value);
        await batch.write();
        this.progress.advance(sizeOf(pairs));
      }
    } finally {
      await copy.close();
    }
    for (const log of logsAmong(await readdir(this.to))) await syncFile(join(this.to, log));
    await syncDirectory(this.to);
  }

  async close(): Promise<void> {
    await this.#captured?.snapshot.close();
  }

  async *#batches(): AsyncGenerator<[string, Value][]> {
    const { level, snapshot } = this.#captured!;
    const iterator = level.iterator({ snapshot });
    try {
      for (let pairs = await iterator.nextv(BATCH_COUNT); pairs.length > 0; pairs = await iterator.nextv(BATCH_COUNT)) {
        yield pairs;
        await systemClock.yield();
      }
    } finally {
      await iterator.close();
    }
  }
}
