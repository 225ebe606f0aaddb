import { bucketOf } from '../object/address.js';
import type { ControlPlane } from '../protocol/control-plane.js';
import { type NodeRequest, StaleToken } from '../protocol/messages.js';
import type { Clock } from '../runtime/runtime.js';
import type { Operation, Store } from '../runtime/store.js';
import { onVnode } from '../vnode/bloom-filter.js';
import type { SpillExtent } from './journal.js';
import type { NodeStore } from './node-store.js';
import { planPuts, readHeld } from './plan-puts.js';

/** A put request, with callbacks for its result, which is how many of its versions were stored. */
export interface Put {
  readonly request: NodeRequest<'put'>;
  resolve(kept: number): void;
  reject(error: unknown): void;
}

/** Reads the store while nothing else writes to it, and appends to `batch` what it wants written. */
export type WriterTask<Result> = (store: Store, batch: Operation[]) => Promise<Result>;

/** A batch takes no more puts once its records pass this size. */
const BATCH_BYTES_MAX = 4 << 20;

/** The only writer of a node's store. Puts that arrive together share one batch and one fsync. */
export class Writer {
  readonly #queue: (Put | (() => Promise<void>))[] = [];
  #running = false;
  /** Whether the change log may hold records. */
  hasChangeLog = true;

  constructor(
    private readonly nodeStore: NodeStore,
    private readonly controlPlane: ControlPlane,
    private readonly clock: Clock,
    private readonly sync: boolean,
  ) {}

  put(put: Put): void {
    this.#enqueue(put);
  }

  /** Runs `task` after all that was queued before it, and after emptying the journal into the change log. */
  runTask<Result>(task: WriterTask<Result>, sync = this.sync): Promise<Result> {
    return this.betweenBatches(() => this.#execute(task, 'all', sync));
  }

  /** Like `runTask`, for work that needs no change log of the latest writes, and is redone if its batch is lost. */
  runHousekeeping<Result>(task: WriterTask<Result>): Promise<Result> {
    return this.betweenBatches(() => this.#execute(task, 'finished', false));
  }

  /** Runs `work` after all that was queued before it, and before anything later. It writes nothing by itself. */
  betweenBatches<Result>(work: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => this.#enqueue(() => work().then(resolve, reject)));
  }

  /** Resolves once all that is queued has been dealt with. */
  idle(): Promise<void> {
    return this.betweenBatches(() => Promise.resolve());
  }

  #enqueue(work: Put | (() => Promise<void>)): void {
    this.#queue.push(work);
    if (!this.#running) void this.#drain();
  }

  async #drain(): Promise<void> {
    this.#running = true;
    for (let next = this.#queue[0]; next; next = this.#queue[0]) {
      if (typeof next === 'function') {
        this.#queue.shift();
        await next();
      } else {
        // Yielding lets the other puts of this turn of the event loop join the batch.
        await this.clock.yield();
        const puts = this.#takePuts();
        await this.#commitPuts(puts).catch((error: unknown) => {
          for (const put of puts) put.reject(error);
        });
      }
    }
    this.#running = false;
  }

  /** A second put of an object waits for the next batch, so that each can be planned from what the store holds. */
  #takePuts(): Put[] {
    const puts: Put[] = [];
    const hashes = new Set<number>();
    let taken = 0;
    let bytes = 0;
    for (const work of this.#queue) {
      if (typeof work === 'function' || bytes > BATCH_BYTES_MAX) break;
      const { vnode, versions } = work.request;
      if (versions.some(({ hash }) => hashes.has(onVnode(hash, vnode)))) break;
      taken += 1;
      if (this.#isTimely(work.request)) puts.push(work);
      else work.reject(new StaleToken());
      for (const { hash, record } of versions) {
        hashes.add(onVnode(hash, vnode));
        bytes += record.length;
      }
    }
    this.#queue.splice(0, taken);
    return puts;
  }

  #isTimely({ fencingToken, groupId, versions }: NodeRequest<'put'>): boolean {
    const controlPlane = this.controlPlane;
    if (!controlPlane.isOpen(fencingToken)) return false;
    return groupId === undefined || versions.every(({ id }) => controlPlane.groupOf(bucketOf(id)) === groupId);
  }

  async #commitPuts(puts: readonly Put[]): Promise<void> {
    if (puts.length === 0) return;
    const opened = await this.nodeStore.forWriting();
    const batch: Operation[] = [];
    const requests = puts.map(({ request }) => request);
    const { changes, kept } = planPuts(batch, requests, await readHeld(opened, batch, requests));
    const sync = requests.some((request) => request.sync);
    if (opened.journal.isFull && opened.journal.spill(batch, this.controlPlane, 'finished')) this.hasChangeLog = true;
    // Even an empty batch is written if a version that is already stored may not have been synced yet.
    const unsynced = sync && !this.nodeStore.isSynced;
    if (batch.length > 0 || unsynced) await this.nodeStore.commit(opened, batch, changes, sync);
    for (const [at, put] of puts.entries()) put.resolve(kept[at]!);
  }

  async #execute<Result>(task: WriterTask<Result>, extent: SpillExtent, sync: boolean): Promise<Result> {
    const opened = await this.nodeStore.forWriting();
    const spill: Operation[] = [];
    if (opened.journal.spill(spill, this.controlPlane, extent)) this.hasChangeLog = true;
    if (spill.length > 0) await this.nodeStore.commit(opened, spill, [], false);
    const batch: Operation[] = [];
    const result = await task(opened.store, batch);
    if (batch.length > 0) await this.nodeStore.commit(opened, batch, [], sync);
    return result;
  }
}
