import { bucketOf } from '../object/id.js';
import type { Clock } from '../runtime/runtime.js';
import type { Operation, Store } from '../runtime/store.js';
import type { Authority } from './authority.js';
import { planGroup, readHeld } from './group.js';
import type { SpillExtent } from './journal.js';
import { type Request, StaleEpoch } from './messages.js';
import type { Volume } from './volume.js';

/** A request, and who waits to hear how many of its versions were kept. */
export interface Put {
  readonly request: Request<'put'>;
  resolve(kept: number): void;
  reject(error: unknown): void;
}

/** Reads the store while nothing else writes to it, and appends to `batch` what it wants written. */
export type Job<Result> = (store: Store, batch: Operation[]) => Promise<Result>;

/** A group takes no more puts once its records pass this. */
const GROUP_BYTES_MAX = 4 << 20;

/** The only writer of a node's store. Puts that arrive together share one batch and one fsync. */
export class Writer {
  readonly #volume: Volume;
  readonly #authority: Authority;
  readonly #clock: Clock;
  readonly #sync: boolean;
  readonly #queue: (Put | (() => Promise<void>))[] = [];
  #running = false;
  /** Whether the log may hold records. */
  hasLog = true;

  constructor(volume: Volume, authority: Authority, clock: Clock, sync: boolean) {
    this.#clock = clock;
    this.#volume = volume;
    this.#authority = authority;
    this.#sync = sync;
  }

  put(put: Put): void {
    this.#enqueue(put);
  }

  /** Runs `job` after all that was queued before it, with the log up to date. */
  alone<Result>(job: Job<Result>, sync = this.#sync): Promise<Result> {
    return new Promise((resolve, reject) => this.#enqueue(() => this.#runJob(job, 'all', sync).then(resolve, reject)));
  }

  /** Like `alone`, for work that needs no log of the latest writes, and is simply done again if its batch is lost. */
  housekeep<Result>(job: Job<Result>): Promise<Result> {
    return new Promise((resolve, reject) =>
      this.#enqueue(() => this.#runJob(job, 'settled', false).then(resolve, reject)),
    );
  }

  /** Like `alone`, but leaves the store and the log as they are. */
  between(work: () => Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => this.#enqueue(() => work().then(resolve, reject)));
  }

  /** Resolves once all that is queued has been dealt with. */
  idle(): Promise<void> {
    return this.between(() => Promise.resolve());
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
        // Lets the other writes of this turn of the event loop join the group.
        await this.#clock.breathe();
        const group = this.#takeGroup();
        await this.#commitGroup(group).catch((error: unknown) => {
          for (const put of group) put.reject(error);
        });
      }
    }
    this.#running = false;
  }

  #takeGroup(): Put[] {
    const group: Put[] = [];
    let taken = 0;
    let bytes = 0;
    for (const work of this.#queue) {
      if (typeof work === 'function' || bytes > GROUP_BYTES_MAX) break;
      taken += 1;
      if (this.#isTimely(work.request)) group.push(work);
      else work.reject(new StaleEpoch());
      for (const version of work.request.versions) bytes += version.record.length;
    }
    this.#queue.splice(0, taken);
    return group;
  }

  #isTimely({ epoch, lane, versions }: Request<'put'>): boolean {
    const authority = this.#authority;
    if (!authority.isOpen(epoch)) return false;
    return lane === undefined || versions.every(({ id }) => authority.laneOf(bucketOf(id)) === lane);
  }

  async #commitGroup(group: readonly Put[]): Promise<void> {
    if (group.length === 0) return;
    const mounted = await this.#volume.forWriting();
    const batch: Operation[] = [];
    const requests = group.map(({ request }) => request);
    const { notes, kept } = planGroup(batch, requests, await readHeld(mounted, batch, requests));
    const sync = requests.some((request) => request.sync);
    if (mounted.journal.isFull && mounted.journal.spill(batch, this.#authority, 'settled')) this.hasLog = true;
    // A version that is already here may not have been synced yet.
    const unsynced = sync && !this.#volume.isSynced;
    if (batch.length > 0 || unsynced) await this.#volume.commit(mounted, batch, notes, sync);
    for (const [at, put] of group.entries()) put.resolve(kept[at]!);
  }

  async #runJob<Result>(job: Job<Result>, extent: SpillExtent, sync: boolean): Promise<Result> {
    const mounted = await this.#volume.forWriting();
    const spill: Operation[] = [];
    if (mounted.journal.spill(spill, this.#authority, extent)) this.hasLog = true;
    if (spill.length > 0) await this.#volume.commit(mounted, spill, [], false);
    const batch: Operation[] = [];
    const result = await job(mounted.store, batch);
    if (batch.length > 0) await this.#volume.commit(mounted, batch, [], sync);
    return result;
  }
}
