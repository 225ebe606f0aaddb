import type { ControlPlane } from '../protocol/control-plane.js';
import type { NodeName } from '../ring/ring.js';
import type { Disk } from '../runtime/runtime.js';
import { type Operation, type Store, StoreError } from '../runtime/store.js';
import { BloomFilter } from '../vnode/bloom-filter.js';
import { IndexCache } from '../vnode/index-cache.js';
import { RecentWrites } from '../vnode/recent-writes.js';
import type { MemoryBudget } from './budget.js';
import type { StoreSummary } from './checkpoint.js';
import { Journal, type Note } from './journal.js';
import { encodeBloom, loadBloom } from './saved-bloom.js';

export interface Mounted {
  readonly store: Store;
  readonly journal: Journal;
  readonly cache: IndexCache;
}

/** An emptier filter is quick to build again, and its file would be large beside the store. */
const SAVED_FILL_MIN = 1 / 32;

/** A node's store with its journal. LevelDB refuses all writes after one fails, so then it is opened again. */
export class NodeStore {
  readonly changes = new RecentWrites();
  readonly #disk: Disk;
  readonly #controlPlane: ControlPlane;
  readonly #budget: MemoryBudget;
  readonly #node: NodeName;
  readonly #storeId: string;
  #mounted: Mounted | undefined;
  #mounting: Promise<Mounted> | undefined;
  #spent = false;
  #closed = false;
  /** The batch that the filter beside the store is right for. */
  #bloomSavedAt: number | undefined;
  /** The last batch that others rely on. Housekeeping after it may be lost without harm. */
  #reliedOn = 0;
  /** Whether that batch is known to be on disk. */
  isSynced = true;

  constructor(disk: Disk, controlPlane: ControlPlane, budget: MemoryBudget, node: NodeName, storeId: string) {
    this.#budget = budget;
    this.#disk = disk;
    this.#controlPlane = controlPlane;
    this.#node = node;
    this.#storeId = storeId;
  }

  async create(): Promise<void> {
    // An empty filter is right for an empty store.
    const cache = this.#newCache(this.newBloom());
    this.#mounted = {
      store: await this.#disk.openStore(this.#node, true),
      journal: new Journal(this.#storeId),
      cache,
    };
    await this.commit(this.#mounted, [], [], true);
  }

  /** Ask only while the store is open. */
  get summary(): StoreSummary {
    const { batches, checkpoint } = this.#mounted!.journal;
    return { batches, checkpoint };
  }

  get cache(): IndexCache | undefined {
    return this.#mounted?.cache;
  }

  /** A store that has failed a write still reads right. */
  forReading(): Mounted | Promise<Mounted> {
    return this.#mounted ?? this.#mount();
  }

  forWriting(): Mounted | Promise<Mounted> {
    return this.#mounted && !this.#spent ? this.#mounted : this.#mount();
  }

  /** Calls must not overlap. */
  async commit(
    { store, journal, cache }: Mounted,
    batch: Operation[],
    notes: readonly Note[],
    sync: boolean,
  ): Promise<void> {
    journal.seal(batch, notes, this.#controlPlane.checkpoint());
    this.changes.announce(notes);
    this.#spent = true;
    cache.addToBloom(batch);
    await store.write(batch, sync).catch((error: unknown) => {
      // Whether it landed is not known.
      cache.evictAll();
      throw error;
    });
    cache.apply(batch);
    this.changes.noteLanded();
    this.#spent = false;
    if (!sync && notes.length === 0) return;
    this.#reliedOn = journal.batches;
    this.isSynced = sync;
    this.#controlPlane.noteBatch(this.#node, this.#storeId, journal.batches, sync);
  }

  /** Before a clean stop: syncs the store, and saves its filter if that would take long to build again. */
  async finish(): Promise<void> {
    const isSaved = this.#bloomSavedAt === this.#mounted?.journal.batches;
    if (this.isSynced && (isSaved || !bloomToSave(this.#mounted))) return;
    const mounted = await this.forWriting();
    const bloom = bloomToSave(mounted);
    const saved = bloom && encodeBloom(bloom, mounted.journal.batches + 1);
    await this.commit(mounted, saved ? [saved.receipt] : [], [], true);
    if (saved) await mounted.store.sidecar!.write(saved.file);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#mounting?.catch(() => {});
    await this.#unmount();
  }

  #mount(): Promise<Mounted> {
    return (this.#mounting ??= this.#reopen().finally(() => {
      this.#mounting = undefined;
    }));
  }

  async #reopen(): Promise<Mounted> {
    if (this.#closed) throw new StoreError('failed', 'the store is closed');
    const isReopening = this.#reliedOn > 0;
    await this.#unmount();
    const store = await this.#disk.openStore(this.#node, false);
    try {
      const journal = await Journal.recover(store, this.#storeId, this.#reliedOn);
      const bloom = await loadBloom(store, journal.batches, this.#budget.bloomBytes());
      this.#bloomSavedAt = bloom && journal.batches;
      this.#mounted = { store, journal, cache: this.#newCache(bloom) };
    } catch (error) {
      await store.close();
      throw error;
    }
    this.#spent = false;
    // Opening syncs all that it finds. That may include a batch that failed, which a sync may now count on.
    this.#reliedOn = this.#mounted.journal.batches;
    this.isSynced = true;
    if (isReopening) this.#controlPlane.noteBatch(this.#node, this.#storeId, this.#reliedOn, true);
    return this.#mounted;
  }

  async #unmount(): Promise<void> {
    const mounted = this.#mounted;
    this.#mounted = undefined;
    mounted?.cache.evictAll();
    await mounted?.store.close();
  }

  newBloom(): BloomFilter {
    return new BloomFilter(this.#budget.bloomBytes());
  }

  /** Remembered ranges may take as much memory as the filter. */
  #newCache(bloom: BloomFilter | undefined): IndexCache {
    return new IndexCache(this.#budget.residents, bloom, this.#budget.bloomBytes());
  }
}

function bloomToSave(mounted: Mounted | undefined): BloomFilter | undefined {
  const bloom = mounted?.store.sidecar && mounted.cache.bloom;
  return bloom && bloom.size >= bloom.capacity * SAVED_FILL_MIN ? bloom : undefined;
}
