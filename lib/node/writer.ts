import type { ByteString } from '../bytes.js';
import { bucketOf } from '../object/id.js';
import { decodeRecord } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import type { Clock } from '../runtime/runtime.js';
import { type Operation, type Store, StoreError } from '../runtime/store.js';
import { replaceObject, type Version } from '../vnode/apply.js';
import { objectKey, SLOT_PREFIX_BYTES, slotOf } from '../vnode/keys.js';
import { findEntries } from '../vnode/survey.js';
import { hashOf } from '../vnode/term-filter.js';
import type { Authority } from './authority.js';
import type { Note } from './journal.js';
import { type Request, StaleEpoch } from './messages.js';
import type { Volume } from './volume.js';

interface Waiting<Result> {
  resolve(result: Result): void;
  reject(error: unknown): void;
}

interface Put extends Waiting<number> {
  readonly request: Request<'put'>;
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

  put(request: Request<'put'>): Promise<number> {
    return new Promise((resolve, reject) => this.#enqueue({ request, resolve, reject }));
  }

  /** Runs `job` after all that was queued before it, with the log up to date. */
  alone<Result>(job: Job<Result>, sync = this.#sync): Promise<Result> {
    return new Promise((resolve, reject) => this.#enqueue(() => this.#runJob(job, sync).then(resolve, reject)));
  }

  /** Resolves once all that is queued has been dealt with. */
  idle(): Promise<void> {
    return new Promise((resolve) => this.#enqueue(() => Promise.resolve(resolve())));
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
    const all = group.flatMap(({ request }) => request.versions.map((version) => keyOf(request.vnode, version)));
    const keys = all.filter((key) => mounted.mirror.mayHave(hashOf(key)));
    const found = await mounted.store.getMany(keys);
    const records = new Map(keys.map((key, at) => [key, found[at]]));
    const batch: Operation[] = [];
    for (const [key, record] of records) {
      if (!record || isIntact(key.slice(SLOT_PREFIX_BYTES), record)) continue;
      await discardDamaged(mounted.store, batch, group, key);
      records.set(key, undefined);
    }
    const { notes, kept } = planGroup(batch, group, all, records);
    const sync = group.some(({ request }) => request.sync);
    if (mounted.journal.isFull && mounted.journal.spill(batch, this.#authority)) this.hasLog = true;
    // A version that is already here may not have been synced yet.
    const unsynced = sync && !this.#volume.isSynced;
    if (batch.length > 0 || unsynced) await this.#volume.commit(mounted, batch, notes, sync);
    for (const [at, put] of group.entries()) put.resolve(kept[at]!);
  }

  async #runJob<Result>(job: Job<Result>, sync: boolean): Promise<Result> {
    const mounted = await this.#volume.forWriting();
    if (!mounted.journal.isEmpty) {
      const spill: Operation[] = [];
      if (mounted.journal.spill(spill, this.#authority)) this.hasLog = true;
      await this.#volume.commit(mounted, spill, [], false);
    }
    const batch: Operation[] = [];
    const result = await job(mounted.store, batch);
    if (batch.length > 0) await this.#volume.commit(mounted, batch, [], sync);
    return result;
  }
}

function keyOf(vnode: number, { partition, id }: Version): ByteString {
  return objectKey({ vnode, partition }, id);
}

/** A damaged record cannot say which entries are its own, so they are searched for. A sync may not replace one. */
async function discardDamaged(store: Store, batch: Operation[], group: readonly Put[], key: ByteString): Promise<void> {
  const isSynced = ({ request: { lane, vnode, versions } }: Put): boolean =>
    lane !== undefined && versions.some((version) => keyOf(vnode, version) === key);
  if (group.some(isSynced)) throw new StoreError('damaged', 'a record fails its checksum');
  for (const [entry] of await findEntries(store, slotOf(key).vnode, key.slice(SLOT_PREFIX_BYTES)))
    batch.push({ key: entry });
}

/** Appends a group's changes to `batch`, given its versions' keys and the records that the store holds. The higher stamp wins. */
function planGroup(
  batch: Operation[],
  group: readonly Put[],
  keys: readonly ByteString[],
  records: Map<ByteString, Uint8Array | undefined>,
): { notes: Note[]; kept: number[] } {
  const notes: Note[] = [];
  let at = 0;
  const kept = group.map(({ request: { vnode, versions } }) => {
    const before = notes.length;
    for (const version of versions) {
      const key = keys[at++]!;
      const record = records.get(key);
      const held = record && decodeRecord(record);
      if (held && held.stamp >= version.stamp) continue;
      replaceObject(batch, vnode, held, version);
      records.set(key, version.record);
      notes.push([vnode, version.partition, version.stamp, version.entries.length === 0, version.id]);
    }
    return notes.length - before;
  });
  return { notes, kept };
}
