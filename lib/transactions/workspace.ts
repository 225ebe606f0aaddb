import type { DoubtResolver } from '../kv/in-doubt.js';
import type { Outlook } from '../kv/index-upkeep.js';
import { type Locks, NO_LOCK } from '../kv/locks.js';
import { ONE_CURRENT, type ReplicaReader } from '../kv/read.js';
import { ReadSet, type ReadSets } from '../kv/read-sets.js';
import type { Reservations } from '../kv/reservations.js';
import type { WritePipeline } from '../kv/write.js';
import type { Catalog } from '../metadata/catalog.js';
import type { IndexState } from '../metadata/format.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { ClusterTime } from '../metadata/time.js';
import type { Address, BucketId, ObjectId } from '../object/address.js';
import { sizeOf } from '../object/change.js';
import type { Intent } from '../object/intent.js';
import { latestPastExpiry, liveAt, type MaybeObject, type StoredObject } from '../object/record.js';
import type { RequestContext } from '../rpc/request.js';
import { toText } from '../util/bytes.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import { KeyHolds } from './key-holds.js';

/** One key, as a run of a transaction sees it. */
export interface Draft {
  readonly address: Address;
  /** The version that was read, and what was live of it. */
  readonly stored: MaybeObject;
  readonly live: MaybeObject;
  /** What the run has written, if anything. A delete leaves a tombstone. */
  written?: StoredObject;
}

export interface WorkspaceDeps {
  readonly catalog: Catalog;
  readonly sequencer: Pick<Sequencer, 'take'>;
  readonly time: ClusterTime;
  readonly locks: Locks;
  readonly reservations: Reservations;
  readonly readSets: ReadSets;
  readonly reader: ReplicaReader;
  readonly doubtResolver: DoubtResolver;
  readonly pipeline: Pick<WritePipeline, 'contextOf'>;
}

/**
 * What one run of a transaction's function has read and written. Nothing here is stored until the commit.
 *
 * The invariant: whenever a read is handed to the function, every key that it has read is still as it was read. So the
 * function sees only states that existed, and a run that writes nothing needs no commit.
 */
export class Workspace {
  readonly holds: KeyHolds;
  readonly #readSet = new ReadSet();
  readonly #loads = new Map<ObjectId, Promise<Draft>>();
  readonly #drafts = new Map<ObjectId, Draft>();
  /** The declarations by which the entries of each bucket's writes were worked out. */
  readonly #indexes = new Map<BucketId, readonly IndexState[]>();
  /** The first expiry among the objects that were read. */
  #expiresAt = Infinity;
  #bytes = 0;
  #reading = 0;
  #hasEnded = false;
  /** A read has found that an earlier one is out of date, so the function must run again whatever it does next. */
  hasLost = false;

  constructor(
    private readonly deps: WorkspaceDeps,
    private readonly request: RequestContext,
  ) {
    this.holds = new KeyHolds(deps.locks.keys, request);
  }

  get ids(): Iterable<ObjectId> {
    return this.#loads.keys();
  }

  /** Whether the function is waiting for the store, and not for something of its own. */
  get isReading(): boolean {
    return this.#reading > 0;
  }

  /** Whether all that the run has relied on still holds. */
  get isValid(): boolean {
    const { catalog } = this.deps;
    return (
      this.#areReadsValid &&
      [...this.#indexes].every(([bucket, indexes]) => catalog.settings(bucket).indexes === indexes)
    );
  }

  get #areReadsValid(): boolean {
    return !this.#readSet.isStale && (this.#expiresAt === Infinity || this.deps.time.now() < this.#expiresAt);
  }

  /** The drafts that change something. Deleting a missing key does not. */
  get changed(): Required<Draft>[] {
    const changes = ({ live, written }: Draft): boolean => Boolean(written && (live ?? written.siblings[0]));
    return [...this.#drafts.values()].filter(changes) as Required<Draft>[];
  }

  readonly outlook: Outlook = (id) => {
    const draft = this.#drafts.get(id);
    return draft && { object: presentOf(draft) };
  };

  async get(address: Address): Promise<MaybeObject> {
    return presentOf(await this.#open(address));
  }

  /** Decides a write at once, so that the function learns of a failed condition, and later reads find the result. */
  async write(address: Address, intent: Intent): Promise<StoredObject> {
    const { catalog, pipeline, sequencer } = this.deps;
    const draft = await this.#open(address);
    const { indexes } = catalog.settings(address.bucket);
    // The one sibling that the key can have has been read, and so is replaced.
    const context = { ...pipeline.contextOf(this.request, address.bucket), allowMult: false };
    const next = intent.decide(presentOf(draft), context)!(sequencer.take(), indexes)!;
    const bytes =
      this.#bytes + sizeOf(next.siblings) - (draft.written ? sizeOf(draft.written.siblings) : -address.key.length);
    checkLimit('transactionBytesMax', bytes, 'the size of the writes of the transaction');
    this.#bytes = bytes;
    if (!this.#indexes.has(address.bucket)) this.#indexes.set(address.bucket, indexes);
    // Nobody else sees the key missing between a delete and a put, so its generation goes on.
    return (draft.written = { ...next, generation: Math.max(next.generation, (draft.live?.generation ?? 0) + 1) });
  }

  /** Gives up the locks, and stops watching the keys. Call it however the run has ended. */
  end(): void {
    this.#hasEnded = true;
    this.holds.release();
    this.deps.readSets.release(this.#readSet);
  }

  /** Every call on a key awaits the same promise, so they take effect in the order in which they were made. */
  #open(address: Address): Promise<Draft> {
    let load = this.#loads.get(address.id);
    if (load) return load;
    checkLimit('transactionKeysMax', this.#loads.size + 1, 'the number of keys in the transaction');
    this.#loads.set(address.id, (load = this.#load(address)));
    return load;
  }

  async #load(address: Address): Promise<Draft> {
    const request = this.request.fork();
    this.#reading += 1;
    try {
      return await this.holds.during(request, address.id, async () => {
        await this.deps.reservations.wait(request, address, 'write', () => this.holds.release());
        return this.#admit(await this.deps.locks.run(request, NO_LOCK, () => this.#read(request, address)));
      });
    } catch (error) {
      // The function may try the key again. After a conflict it stays listed, so that the next run locks it.
      if (!this.hasLost) this.#loads.delete(address.id);
      throw error;
    } finally {
      this.#reading -= 1;
    }
  }

  /** Reads a version that only a new write can replace. The caller holds the key's lock. */
  async #read(request: RequestContext, address: Address): Promise<Draft> {
    const { doubtResolver, reader, time } = this.deps;
    const read = (await reader.read(request, [address], ONE_CURRENT))[0]!;
    const isSettled =
      !doubtResolver.isUncertain(address, read, time.now()) && !doubtResolver.mayBeOvertaken(address, read);
    const stored = isSettled ? read.object : await doubtResolver.resolve(request, address, read.object);
    const now = time.now();
    const live = liveAt(stored, now);
    if (live !== stored) await request.secureExpiry(latestPastExpiry(stored, now));
    return { address, stored, live };
  }

  #admit(draft: Draft): Draft {
    const { address, live } = draft;
    if (this.#hasEnded) throw endedError();
    this.deps.readSets.add(this.#readSet, address.id);
    for (const { expiresAt } of live?.siblings ?? [])
      this.#expiresAt = Math.min(this.#expiresAt, expiresAt || Infinity);
    if (!this.#areReadsValid) {
      this.hasLost = true;
      throw new RingdexError(
        'CONFLICT',
        'a key that the transaction has read has changed, so its function will run again',
      );
    }
    if (live && live.siblings.length > 1) {
      const problem = `key ${show(toText(address.key))} has ${live.siblings.length} siblings, which a transaction cannot use`;
      throw new RingdexError('CONFLICT', `${problem}: put the merged value with the context first`);
    }
    this.#drafts.set(address.id, draft);
    return draft;
  }
}

function presentOf({ live, written }: Draft): MaybeObject {
  return written ? (written.siblings.length > 0 ? written : undefined) : live;
}

export function endedError(): RingdexError {
  return invalidArgument('the transaction has ended: use tx only inside its function, and await each call');
}
