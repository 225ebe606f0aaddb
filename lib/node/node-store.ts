import type { ControlPlane } from '../protocol/control-plane.js';
import type { NodeName } from '../ring/ring.js';
import type { Disk } from '../runtime/runtime.js';
import { type Operation, type Store, StoreError } from '../runtime/store.js';
import { assert } from '../util/errors.js';
import { BloomFilter, encodeBloom, loadBloom } from '../vnode/bloom-filter.js';
import { IndexCache } from '../vnode/index-cache.js';
import { type ObjectChange, RecentWrites } from '../vnode/intersect.js';
import type { MemoryBudget } from './budget.js';
import { Journal, type StoreSummary } from './journal.js';

/** A store that is open, with the state in memory that lasts only until it is closed. */
export interface OpenedStore {
  readonly store: Store;
  readonly journal: Journal;
  readonly cache: IndexCache;
}

/** A Bloom filter that is emptier than this is not saved: it is quick to rebuild, and its file would be large. */
const SAVED_FILL_MIN = 1 / 32;

/** A node's store, journal and cache. LevelDB refuses all writes after one fails, so the store is then reopened. */
export class NodeStore {
  readonly recentWrites = new RecentWrites();
  #opened: OpenedStore | undefined;
  #opening: Promise<OpenedStore> | undefined;
  #needsReopen = false;
  #closed = false;
  /** The number of the batch that the saved Bloom filter is valid for. */
  #bloomSavedAt: number | undefined;
  /** The last batch that the cluster relies on. Housekeeping batches after it may be lost without harm. */
  #reliedOn = 0;
  /** Whether the last batch that the cluster relies on is known to be on disk. */
  isSynced = true;

  constructor(
    private readonly disk: Disk,
    private readonly controlPlane: ControlPlane,
    private readonly budget: MemoryBudget,
    private readonly node: NodeName,
    private readonly storeId: string,
  ) {}

  async create(): Promise<void> {
    // An empty Bloom filter is already complete for an empty store.
    const cache = this.#newCache(this.newBloom());
    this.#opened = {
      store: await this.disk.openStore(this.node, true),
      journal: new Journal(this.storeId),
      cache,
    };
    await this.commit(this.#opened, [], [], true);
  }

  get summary(): StoreSummary {
    assert(this.#opened, 'a store is open when its summary is read');
    const { batches, checkpoint } = this.#opened.journal;
    return { batches, checkpoint };
  }

  /** True after a write has failed, and while one is under way. */
  get mayNeedReopening(): boolean {
    return this.#needsReopen;
  }

  get cache(): IndexCache | undefined {
    return this.#opened?.cache;
  }

  /** Opens the store if it is not open. A failed write does not affect reads, so it causes no reopening here. */
  forReading(): OpenedStore | Promise<OpenedStore> {
    return this.#opened ?? this.#open();
  }

  forWriting(): OpenedStore | Promise<OpenedStore> {
    return this.#opened && !this.#needsReopen ? this.#opened : this.#open();
  }

  /** Writes one batch, with its journal record and checkpoint, and updates the cache. */
  async commit(
    { store, journal, cache }: OpenedStore,
    batch: Operation[],
    changes: readonly ObjectChange[],
    sync: boolean,
  ): Promise<void> {
    // The flag is set from here until the batch is written, and stays set if the write fails.
    assert(!this.#needsReopen, 'a store takes one batch at a time, and is reopened after one fails');
    journal.endBatch(batch, changes, this.controlPlane.checkpoint());
    this.recentWrites.announce(changes);
    this.#needsReopen = true;
    cache.addToBloom(batch);
    await store.write(batch, sync).catch((error: unknown) => {
      // The batch may or may not have been stored, so the cached rows can no longer be trusted.
      cache.abandon();
      throw error;
    });
    cache.apply(batch);
    this.recentWrites.noteWritten();
    this.#needsReopen = false;
    if (!sync && changes.length === 0) return;
    this.#reliedOn = journal.batches;
    this.isSynced = sync;
    this.controlPlane.noteBatch(this.node, this.storeId, journal.batches, sync);
  }

  /** Prepares for a clean stop: syncs the store, and saves its Bloom filter if that would be slow to rebuild. */
  async finish(): Promise<void> {
    const isSaved = this.#bloomSavedAt === this.#opened?.journal.batches;
    if (this.isSynced && (isSaved || !bloomToSave(this.#opened))) return;
    const opened = await this.forWriting();
    const bloom = bloomToSave(opened);
    const saved = bloom && encodeBloom(bloom, opened.journal.batches + 1);
    await this.commit(opened, saved ? [saved.receipt] : [], [], true);
    if (saved) await opened.store.sidecar!.write(saved.file);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#opening?.catch(() => {});
    await this.#closeStore();
  }

  #open(): Promise<OpenedStore> {
    return (this.#opening ??= this.#reopen().finally(() => {
      this.#opening = undefined;
    }));
  }

  async #reopen(): Promise<OpenedStore> {
    if (this.#closed) throw new StoreError('failed', 'the store is closed');
    const isReopening = this.#reliedOn > 0;
    await this.#closeStore();
    const store = await this.disk.openStore(this.node, false);
    try {
      const journal = await Journal.recover(store, this.storeId, this.#reliedOn);
      const bloom = await loadBloom(store, journal.batches, this.budget.bloomBytes());
      this.#bloomSavedAt = bloom && journal.batches;
      this.#opened = { store, journal, cache: this.#newCache(bloom) };
    } catch (error) {
      await store.close();
      throw error;
    }
    this.#needsReopen = false;
    // Opening syncs all that it finds. That may include a batch that failed, which a catch-up may now rely on.
    this.#reliedOn = this.#opened.journal.batches;
    this.isSynced = true;
    if (isReopening) this.controlPlane.noteBatch(this.node, this.storeId, this.#reliedOn, true);
    return this.#opened;
  }

  async #closeStore(): Promise<void> {
    const opened = this.#opened;
    this.#opened = undefined;
    opened?.cache.abandon();
    this.budget.release(this.node);
    await opened?.store.close();
  }

  newBloom(): BloomFilter {
    return new BloomFilter(this.budget.bloomBytes());
  }

  /** The cached key ranges may take as much memory as the Bloom filter. */
  #newCache(bloom: BloomFilter | undefined): IndexCache {
    this.budget.reserve(this.node);
    return new IndexCache(this.budget.pool, bloom, this.budget.bloomBytes());
  }
}

function bloomToSave(opened: OpenedStore | undefined): BloomFilter | undefined {
  const bloom = opened?.store.sidecar && opened.cache.bloom;
  return bloom && bloom.size >= bloom.capacity * SAVED_FILL_MIN ? bloom : undefined;
}
