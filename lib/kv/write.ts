import type { RequestContext } from '../rpc/request.js';
import type { IndexState } from '../metadata/format.js';
import { RingdexError } from '../util/errors.js';
import { type Entry, fieldOfEntry } from '../index/entries.js';
import { lastExpiry, liveAt } from '../object/expiry.js';
import type { SeqNo, StoredObject } from '../object/record.js';
import { versionOf } from '../vnode/apply.js';
import type { Address } from '../object/address.js';
import { isMapped } from '../object/declared.js';
import type { Compose, Intent } from '../object/intent.js';
import { withKey } from './locks.js';
import { lifetimesOf, planMappings, tidyMappings, writeMappings } from '../indexing/lookup-writes.js';
import { type Read, type ReadNeeds, readObjects } from './read.js';
import { asRenewal } from './renewals.js';
import { type Durability, Replication } from './quorum-write.js';
import { isUncertain, settle } from './in-doubt.js';
import { Contended, claim, withTerms } from '../indexing/unique.js';

/** The bucket's indexes changed before the write got its stamp, so its entries must be worked out again. */
class Redefined extends Error {}

/** The share of its time that a write keeps back from a read that it may not need. */
export const READ_RESERVE = 0.6;
const ANY_READ_RESERVE = 0.5;

/** Every write: reads one current replica, works out the whole next version once, and replicates that. */
export function writeObject(
  call: RequestContext,
  address: Address,
  intent: Intent,
  durability: Durability,
): Promise<StoredObject | undefined> {
  return withKey(call, address, () => writeLocked(call, address, intent, durability));
}

/** The same, for one who holds the key's lock. An error that has no `outcome` came before anything was sent. */
export function writeLocked(
  call: RequestContext,
  address: Address,
  intent: Intent,
  durability: Durability,
): Promise<StoredObject | undefined> {
  return new Write(call, address, intent, durability).run();
}

/** An error may be shared by several writes, so each gets its own. */
export function withOutcome(error: unknown, sent: boolean): unknown {
  if (!(error instanceof RingdexError) || error.outcome) return error;
  const own = new RingdexError(error.code, error.message, { cause: error.cause });
  return Object.assign(own, error, { outcome: sent ? 'unknown' : 'not-applied' });
}

function isUnavailable(error: unknown): boolean {
  return error instanceof RingdexError && error.code !== 'ABORTED';
}

class Write {
  readonly #replication: Replication;
  readonly #call: RequestContext;
  readonly #address: Address;
  readonly #intent: Intent;
  readonly #durability: Durability;
  #live: StoredObject | undefined;
  #next: StoredObject | undefined;
  /** Whether `#live` came from a current replica. */
  #isExact = false;
  /** Whether a failed write may have left the replicas holding different versions. */
  #isInDoubt = false;

  constructor(call: RequestContext, address: Address, intent: Intent, durability: Durability) {
    this.#replication = new Replication(call, [address], durability);
    this.#call = call;
    this.#address = address;
    this.#intent = intent;
    this.#durability = durability;
  }

  get #indexes(): readonly IndexState[] {
    return this.#call.control.catalog.settings(this.#address.bucket).indexes;
  }

  async run(): Promise<StoredObject | undefined> {
    const call = this.#call;
    let expiredAt = 0;
    try {
      this.#replication.checkFeasible();
      const { props, indexes, group } = call.control.catalog.settings(this.#address.bucket);
      this.#isInDoubt = group.shards[this.#address.partition]!.lastDoubtAt > 0;
      const isNeeded = this.#intent.needsStored || props.allowMult || indexes.some((index) => index.unique);
      let read: Read | undefined;
      try {
        read = (await this.#read('current', isNeeded ? 0 : READ_RESERVE))[0]!;
        this.#isExact = true;
      } catch (error) {
        if (isNeeded || !isUnavailable(error)) throw error;
        read = await this.#readAny();
      }
      let [stored, now] = [read?.object, call.control.now()];
      // A write that depends on the stored object shows it, by its result or by its refusal.
      if (isNeeded && isUncertain(call.control, this.#address, read!, now)) {
        stored = await settle(call, this.#address, stored);
        now = call.control.now();
      }
      this.#live = liveAt(stored, now);
      if (isNeeded && this.#live !== stored) expiredAt = lastExpiry(stored, now);
      const compose = this.#intent.decide(this.#live, now);
      return compose && (await asRenewal(call, this.#address, this.#live, () => this.#persist(compose)));
    } catch (error) {
      // A write that succeeds replaces what had expired. One that is refused has only seen it.
      await call.secureExpiry(expiredAt)?.catch(() => {});
      throw withOutcome(error, this.#replication.sent);
    }
  }

  async #persist(compose: Compose): Promise<StoredObject | undefined> {
    const call = this.#call;
    for (;;) {
      const indexes = this.#indexes;
      const lookups = indexes.filter(isMapped);
      try {
        await (lookups.length > 0 ? this.#storeMapped(compose, indexes, lookups) : this.#store(compose, indexes));
        return this.#next;
      } catch (error) {
        if (!(error instanceof Redefined || error instanceof Contended)) throw error;
        if (call.leftMs <= 0) throw call.timeout('another write kept a unique term in doubt, and did not finish');
        if (error instanceof Contended) await call.awaitChange(call.timeoutMs / 200);
        call.checkAborted();
      }
    }
  }

  #read(source: ReadNeeds['source'], reserved: number): Promise<Read[]> {
    const reserveMs = this.#call.timeoutMs * reserved;
    return readObjects(this.#call, [this.#address], { source, r: 1, pr: 0, reserveMs });
  }

  /** A plain overwrite wins whatever is stored, so it goes on with the best that it can get. */
  async #readAny(): Promise<Read | undefined> {
    try {
      return (await this.#read('any', ANY_READ_RESERVE))[0];
    } catch (error) {
      if (!isUnavailable(error)) throw error;
      return;
    }
  }

  /** Leaves the version that it stored, if any, in `#next`. */
  #store(compose: Compose, indexes: readonly IndexState[]): Promise<void> {
    const { id, partition } = this.#address;
    return this.#replication.run((seqNo: SeqNo) => {
      // A build waits for the writes that have a stamp, so the others must see its index.
      if (indexes !== this.#indexes) throw new Redefined();
      this.#next = compose(seqNo, indexes);
      // The stored generation is not known, but it counts writes, so it is below the stamp.
      if (this.#next && !this.#isExact) this.#next = { ...this.#next, generation: seqNo };
      return this.#next ? [versionOf(id, partition, this.#next)] : [];
    });
  }

  async #storeMapped(compose: Compose, indexes: readonly IndexState[], lookups: readonly IndexState[]): Promise<void> {
    const [call, address, durability] = [this.#call, this.#address, this.#durability];
    const old = lifetimesOf(this.#live, lookups);
    const next = lifetimesOf(compose(0, indexes) ?? this.#live, lookups);
    const indexOf = (entry: Entry): IndexState => lookups.find(({ field }) => field === fieldOfEntry(entry))!;
    const isInDoubt = this.#isInDoubt;
    const isTrusted = (entry: Entry): boolean => this.#isExact && !isInDoubt && indexOf(entry).state === 'ready';
    const { before, after } = planMappings(old, next, isTrusted, isInDoubt);
    const unique = new Set([...old.keys(), ...next.keys()].filter((entry) => indexOf(entry).unique));
    return withTerms(call, address, unique, async () => {
      for (const entry of unique) {
        if (before.has(entry) && (this.#intent.claims?.(entry) ?? true))
          await claim(call, address, entry, call.control.now(), durability);
      }
      await writeMappings(call, address, before, durability);
      await this.#store(compose, indexes);
      if (this.#next) await tidyMappings(call, address, after, durability);
    });
  }
}
