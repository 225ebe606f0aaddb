import type { NodeName } from '../ring/ring.js';
import type { Disk } from '../runtime/runtime.js';
import { type Operation, type Store, StoreError } from '../runtime/store.js';
import { ChangeFeed } from '../vnode/changes.js';
import { Mirror } from '../vnode/mirror.js';
import { TermFilter } from '../vnode/term-filter.js';
import type { Authority } from './authority.js';
import { Journal, type Note } from './journal.js';
import { encodeFilter, loadFilter } from './saved-filter.js';
import type { Testimony } from './witness.js';

export interface Mounted {
  readonly store: Store;
  readonly journal: Journal;
  readonly mirror: Mirror;
}

/** An emptier filter is quick to build again, and its file would be large beside the store. */
const SAVED_FILL_MIN = 1 / 32;

/** A node's store with its journal. LevelDB refuses all writes after one fails, so then it is opened again. */
export class Volume {
  readonly changes = new ChangeFeed();
  readonly #disk: Disk;
  readonly #authority: Authority;
  readonly #node: NodeName;
  readonly #storeId: string;
  #mounted: Mounted | undefined;
  #mounting: Promise<Mounted> | undefined;
  #spent = false;
  #closed = false;
  /** The batch that the filter beside the store is right for. */
  #filterSavedAt: number | undefined;
  /** The last batch that others rely on. Housekeeping after it may be lost without harm. */
  #reliedOn = 0;
  /** Whether that batch is known to be on disk. */
  isSynced = true;

  constructor(disk: Disk, authority: Authority, node: NodeName, storeId: string) {
    this.#disk = disk;
    this.#authority = authority;
    this.#node = node;
    this.#storeId = storeId;
  }

  async create(): Promise<void> {
    // An empty filter is right for an empty store.
    const mirror = this.#newMirror(new TermFilter(this.#authority.filterBytes()));
    this.#mounted = {
      store: await this.#disk.openStore(this.#node, true),
      journal: new Journal(this.#storeId),
      mirror,
    };
    await this.commit(this.#mounted, [], [], true);
  }

  /** Ask only while the store is open. */
  get testimony(): Testimony {
    const { batches, witness } = this.#mounted!.journal;
    return { batches, witness };
  }

  get mirror(): Mirror | undefined {
    return this.#mounted?.mirror;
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
    { store, journal, mirror }: Mounted,
    batch: Operation[],
    notes: readonly Note[],
    sync: boolean,
  ): Promise<void> {
    journal.seal(batch, notes, this.#authority.witness());
    this.changes.announce(notes);
    this.#spent = true;
    mirror.foresee(batch);
    await store.write(batch, sync).catch((error: unknown) => {
      // Whether it landed is not known.
      mirror.evictAll();
      throw error;
    });
    mirror.apply(batch);
    this.changes.noteLanded();
    this.#spent = false;
    if (!sync && notes.length === 0) return;
    this.#reliedOn = journal.batches;
    this.isSynced = sync;
    this.#authority.noteBatch(this.#node, this.#storeId, journal.batches, sync);
  }

  /** Before a clean stop: syncs the store, and saves its filter if that would take long to build again. */
  async finish(): Promise<void> {
    const isSaved = this.#filterSavedAt === this.#mounted?.journal.batches;
    if (this.isSynced && (isSaved || !filterToSave(this.#mounted))) return;
    const mounted = await this.forWriting();
    const filter = filterToSave(mounted);
    const saved = filter && encodeFilter(filter, mounted.journal.batches + 1);
    await this.commit(mounted, saved ? [saved.receipt] : [], [], true);
    if (saved) await mounted.store.aside!.write(saved.file);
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
      const filter = await loadFilter(store, journal.batches, this.#authority.filterBytes());
      this.#filterSavedAt = filter && journal.batches;
      this.#mounted = { store, journal, mirror: this.#newMirror(filter) };
    } catch (error) {
      await store.close();
      throw error;
    }
    this.#spent = false;
    // Opening syncs all that it finds. That may include a batch that failed, which a sync may now count on.
    this.#reliedOn = this.#mounted.journal.batches;
    this.isSynced = true;
    if (isReopening) this.#authority.noteBatch(this.#node, this.#storeId, this.#reliedOn, true);
    return this.#mounted;
  }

  async #unmount(): Promise<void> {
    const mounted = this.#mounted;
    this.#mounted = undefined;
    mounted?.mirror.evictAll();
    await mounted?.store.close();
  }

  /** Remembered ranges may take as much memory as the filter. */
  #newMirror(filter: TermFilter | undefined): Mirror {
    return new Mirror(this.#authority.residentAllowance, filter, this.#authority.filterBytes());
  }
}

function filterToSave(mounted: Mounted | undefined): TermFilter | undefined {
  const filter = mounted?.store.aside && mounted.mirror.filter;
  return filter && filter.size >= filter.capacity * SAVED_FILL_MIN ? filter : undefined;
}
