// Keeps lookup indexes in step with one write. A mapping is stored before its object and removed after it, so every
// entry that any replica could show has one. Readers check each mapping against its object.
import { isMapped } from '../index/declaration.js';
import { type Entry, fieldOfEntry } from '../index/entries.js';
import type { PendingWrite } from '../kv/pending-write.js';
import type { IndexUpkeep } from '../kv/write.js';
import type { IndexState } from '../metadata/format.js';
import { isListed } from '../object/declared.js';
import type { MaybeObject } from '../object/record.js';
import { ignoreFailure } from '../util/errors.js';
import { allEnded } from '../util/mutex.js';
import type { Mappings } from './mappings.js';
import { Contended, type UniqueTerms } from './unique.js';

/** Entries, each with the time until which it lasts. */
type Lifetimes = ReadonlyMap<Entry, number>;

function lifetimesOf(object: MaybeObject, indexes: readonly IndexState[]): Lifetimes {
  const fields = new Set(indexes.map(({ field }) => field));
  const lifetimes = new Map<Entry, number>();
  for (const { entries, expiresAt } of object?.siblings ?? []) {
    for (const entry of entries) {
      if (fields.has(fieldOfEntry(entry)) && isListed(entry))
        lifetimes.set(entry, Math.max(expiresAt || Infinity, lifetimes.get(entry) ?? 0));
    }
  }
  return lifetimes;
}

/** The mappings to write before the object, and after it. */
interface MappingPlan {
  readonly before: Lifetimes;
  /** 0 removes the mapping. */
  readonly after: Lifetimes;
}

/**
 * `isTrusted` says whether an entry in `old` is sure to have its mapping. With `isInDoubt`, a write that failed may
 * yet surface with a longer life than either.
 */
function planMappings(
  old: Lifetimes,
  next: Lifetimes,
  isTrusted: (entry: Entry) => boolean,
  isInDoubt: boolean,
): MappingPlan {
  const before = new Map<Entry, number>();
  const after = new Map<Entry, number>();
  for (const entry of new Set([...old.keys(), ...next.keys()])) {
    const [was, will] = [old.get(entry) ?? 0, next.get(entry) ?? 0];
    if (will > was || (will > 0 && !isTrusted(entry))) before.set(entry, isInDoubt ? Infinity : Math.max(was, will));
    if (will < (before.get(entry) ?? was)) after.set(entry, will);
  }
  return { before, after };
}

const WRITES_AT_ONCE = 64;

/** Wraps an object's write in the writes of its mappings, and in the checks of its unique terms. */
export class LookupWrites implements IndexUpkeep {
  constructor(
    private readonly mappings: Mappings,
    private readonly uniqueTerms: UniqueTerms,
  ) {}

  async around(write: PendingWrite, indexes: readonly IndexState[], store: () => Promise<boolean>): Promise<boolean> {
    const { request, address, intent, basis } = write;
    const { live, isExact, isInDoubt } = basis;
    const lookups = indexes.filter(isMapped);
    const [old, next] = [lifetimesOf(live, lookups), lifetimesOf(write.preview(indexes), lookups)];
    const indexOf = (entry: Entry): IndexState => lookups.find(({ field }) => field === fieldOfEntry(entry))!;
    const isTrusted = (entry: Entry): boolean => isExact && !isInDoubt && indexOf(entry).state === 'ready';
    const { before, after } = planMappings(old, next, isTrusted, isInDoubt);
    const unique = new Set([...old.keys(), ...next.keys()].filter((entry) => indexOf(entry).unique));
    try {
      return await this.uniqueTerms.withTerms(request, address.bucket, unique, async () => {
        for (const entry of unique)
          if (before.has(entry) && (intent.reserves?.(entry) ?? true)) await this.uniqueTerms.reserve(write, entry);
        await this.#writeAll(write, before);
        const isStored = await store();
        // The object is stored by now, and a mapping that is left over costs only space.
        if (write.hasVersion) await this.#writeAll(write, after).catch(ignoreFailure);
        return isStored;
      });
    } catch (error) {
      if (!(error instanceof Contended)) throw error;
      await request.awaitChange(request.timeoutMs / 200);
      return false;
    }
  }

  /** It settles only when none of the writes is under way, since they rely on the object's lock. */
  async #writeAll({ request, address, durability }: PendingWrite, lifetimes: Lifetimes): Promise<void> {
    for (const waiting = [...lifetimes]; waiting.length > 0; ) {
      const writes = waiting.splice(0, WRITES_AT_ONCE).map(([entry, until]) => {
        const expiresAt = until === Infinity ? 0 : until || undefined;
        return this.mappings.write(request, address, entry, expiresAt, durability);
      });
      await allEnded(writes);
    }
  }
}
