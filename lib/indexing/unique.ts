import { pathOf, valuesAt } from '../filter/path.js';
import type { IndexDeclaration } from '../index/declaration.js';
import { decodeEntry, type Entry, fieldOfEntry } from '../index/entries.js';
import type { DoubtResolver } from '../kv/in-doubt.js';
import type { IndexedChange, Outlook } from '../kv/index-upkeep.js';
import type { Locks } from '../kv/locks.js';
import { ONE_CURRENT, type ReplicaReader } from '../kv/read.js';
import type { Catalog } from '../metadata/catalog.js';
import type { Placement } from '../metadata/placement.js';
import type { ClusterTime } from '../metadata/time.js';
import type { Address } from '../object/address.js';
import { entriesIn, latestPastExpiry, liveAt, type StoredObject } from '../object/record.js';
import { documentOf } from '../object/value.js';
import type { RequestContext } from '../rpc/request.js';
import { beyond, type ByteString, EVERYTHING, type Span, toBytes, toText } from '../util/bytes.js';
import { RingdexError, show } from '../util/errors.js';
import { KeyLocks } from '../util/semaphore.js';
import type { MappingRead, Mappings } from './mappings.js';

/** The write must let go of its terms and try again, because it has to rewrite an object whose lock another holds. */
export class Contended extends Error {}

/** A change that gives an object a unique term. */
interface Claim {
  readonly change: IndexedChange;
  readonly entry: Entry;
}

/** Keeps two objects from holding one term of a unique index. */
export class UniqueTerms {
  /** A write takes these after its key's lock. */
  readonly #termLocks = new KeyLocks();

  constructor(
    private readonly catalog: Catalog,
    private readonly placement: Pick<Placement, 'addressOf'>,
    private readonly time: ClusterTime,
    private readonly locks: Locks,
    private readonly reader: ReplicaReader,
    private readonly doubtResolver: DoubtResolver,
    private readonly mappings: Mappings,
  ) {}

  /** Runs `work` as the only write that takes, keeps or gives up any of these terms, each a bucket id and an entry. */
  async withTerms<Result>(
    request: RequestContext,
    terms: readonly string[],
    work: () => Promise<Result>,
  ): Promise<Result> {
    const held: string[] = [];
    try {
      // Every write locks in the same order, so none can deadlock.
      for (const lock of [...new Set(terms)].sort()) {
        await this.#termLocks.enter(lock, request);
        held.push(lock);
      }
      return await work();
    } finally {
      for (const lock of held) this.#termLocks.leave(lock, request.progressAt);
    }
  }

  /** Throws unless no other object has any of the terms, or can come to have one through a write that failed. */
  async reserve(request: RequestContext, claims: readonly Claim[], outlook?: Outlook): Promise<void> {
    const claimants = new Map<string, IndexedChange>();
    for (const { change, entry } of claims) {
      const rival = claimants.get(change.address.bucket + entry);
      if (rival) {
        const error = this.#conflict(rival.address, entry, rival.next!);
        throw Object.assign(error, {
          message: `${error.message} in this transaction, which gives that to key ${show(toText(change.address.key))} too`,
        });
      }
      claimants.set(change.address.bucket + entry, change);
    }
    for (const claim of claims) await this.#checkRivals(request, claim, outlook);
  }

  async #checkRivals(request: RequestContext, claim: Claim, outlook: Outlook | undefined): Promise<void> {
    const [{ entry }, { bucket, key: own }] = [claim, claim.change.address];
    const now = this.time.now();
    for (let span: Span | undefined = EVERYTHING; span; ) {
      const read: MappingRead = { bucket, entry, span, countMax: 16, reverse: false, now };
      const { keys, more } = await this.mappings.read(request, read);
      for (const other of keys.filter((key) => key !== own).map((key) => this.placement.addressOf(bucket, key))) {
        // Of a transaction's own keys only the outcome counts, which is how two of them can swap a term.
        const known = outlook?.(other.id);
        if (!known) await this.#checkRival(request, claim, other, now);
        else if (known.object && entriesIn(known.object).includes(entry))
          throw this.#conflict(other, entry, known.object);
      }
      span = more ? beyond(span, keys.at(-1)!) : undefined;
    }
  }

  #conflict({ bucket, key }: Address, entry: Entry, held: StoredObject): RingdexError {
    return conflict(this.catalog.index(bucket, fieldOfEntry(entry)), entry, key, held);
  }

  /** Deals with another key's mapping: either that object holds the term, or the mapping is left over and is removed. */
  #checkRival(request: RequestContext, { change, entry }: Claim, other: Address, now: number): Promise<void> {
    // Waiting for the lock could deadlock, since its holder may be waiting for this term.
    return this.locks.tryWithKey(request, other, async (isLocked) => {
      const isBeyondDoubt = this.catalog.shard(other.bucket, other.partition).lastDoubtAt === 0;
      const read = (await this.reader.read(request, [other], ONE_CURRENT))[0]!;
      const live = liveAt(read.object, now);
      const isHolder = live !== undefined && entriesIn(live).includes(entry);
      // A refusal shows the holder's version. Taking the term needs more: that no write in doubt could give it back.
      const mayChange = isHolder ? this.doubtResolver.isUncertain(other, read, now) : !isBeyondDoubt;
      if (mayChange && !isLocked) throw new Contended();
      if (mayChange) await this.doubtResolver.resolve(request, other, read.object);
      if (isHolder) throw this.#conflict(other, entry, live);
      await request.secureExpiry(latestPastExpiry(read.object, now));
      await this.mappings.write(request, other, entry, undefined, change.durability);
    });
  }
}

function conflict(
  declared: IndexDeclaration | undefined,
  entry: Entry,
  holder: ByteString,
  held: StoredObject,
): RingdexError {
  const { index, term } = decodeEntry(entry, true);
  const value = documentOf(held.siblings.find(({ entries }) => entries.includes(entry))!);
  const fields = declared?.fields?.keys.map(
    ({ steps }) => `${valuesAt(value, steps).slice(0, 3).map(show).join(', ')} at ${show(pathOf(steps))}`,
  );
  const shown =
    fields?.join(' and ') ?? `the term ${show(term instanceof Uint8Array ? Buffer.from(term).toString() : term)}`;
  const message = `${declared?.name ?? index} is unique, and key ${show(toText(holder))} holds ${shown}`;
  const error = new RingdexError('CONFLICT', message);
  return Object.assign(error, { holder: toText(holder).includes('\ufffd') ? toBytes(holder) : toText(holder) });
}
