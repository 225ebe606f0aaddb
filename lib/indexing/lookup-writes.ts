// Keeps lookup indexes in step with writes. A mapping is stored before its object and removed after it, so every
// entry that any replica could show has one. Readers check each mapping against its object.
import { isMapped } from '../index/declaration.js';
import { type Entry, fieldOfEntry } from '../index/entries.js';
import type { IndexedChange, IndexUpkeep, Outlook } from '../kv/index-upkeep.js';
import type { IndexState } from '../metadata/format.js';
import { isListed } from '../object/declared.js';
import type { MaybeObject } from '../object/record.js';
import type { RequestContext } from '../rpc/request.js';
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

/** What one object's change asks of its bucket's lookup indexes. */
interface Upkeep extends MappingPlan {
  readonly change: IndexedChange;
  /** The unique terms that the object takes, keeps or gives up. */
  readonly unique: readonly Entry[];
}

function upkeepOf(change: IndexedChange): Upkeep {
  const { live, isExact, isInDoubt } = change.basis;
  const lookups = change.indexes.filter(isMapped);
  const [old, next] = [lifetimesOf(live, lookups), lifetimesOf(change.next, lookups)];
  const indexOf = (entry: Entry): IndexState => lookups.find(({ field }) => field === fieldOfEntry(entry))!;
  const isTrusted = (entry: Entry): boolean => isExact && !isInDoubt && indexOf(entry).state === 'ready';
  const unique = [...new Set([...old.keys(), ...next.keys()])].filter((entry) => indexOf(entry).unique);
  return { change, unique, ...planMappings(old, next, isTrusted, isInDoubt) };
}

/** Wraps the writes of objects in the writes of their mappings, and in the checks of their unique terms. */
export class LookupWrites implements IndexUpkeep {
  constructor(
    private readonly mappings: Mappings,
    private readonly uniqueTerms: UniqueTerms,
  ) {}

  async around(
    request: RequestContext,
    changes: readonly IndexedChange[],
    store: () => Promise<boolean>,
    outlook?: Outlook,
  ): Promise<boolean> {
    const upkeeps = changes.map(upkeepOf);
    const terms = upkeeps.flatMap(({ change, unique }) => unique.map((entry) => change.address.bucket + entry));
    try {
      return await this.uniqueTerms.withTerms(request, terms, async () => {
        const claims = upkeeps.flatMap(({ change, unique, before }) =>
          unique
            .filter((entry) => before.has(entry) && (change.reserves?.(entry) ?? true))
            .map((entry) => ({ change, entry })),
        );
        await this.uniqueTerms.reserve(request, claims, outlook);
        await this.#writeAll(request, upkeeps, 'before');
        const isStored = await store();
        // The objects are stored by now, and a mapping that is left over costs only space.
        await this.#writeAll(
          request,
          upkeeps.filter(({ change }) => change.wasStored()),
          'after',
        ).catch(ignoreFailure);
        return isStored;
      });
    } catch (error) {
      if (!(error instanceof Contended)) throw error;
      await request.awaitChange(request.timeoutMs / 200);
      return false;
    }
  }

  /** It settles only when none of the writes is under way, since they rely on the objects' locks. */
  async #writeAll(request: RequestContext, upkeeps: readonly Upkeep[], when: keyof MappingPlan): Promise<void> {
    const waiting = upkeeps.flatMap((upkeep) =>
      Array.from(upkeep[when], (lifetime) => [upkeep.change, ...lifetime] as const),
    );
    while (waiting.length > 0) {
      const writes = waiting.splice(0, WRITES_AT_ONCE).map(([{ address, durability }, entry, until]) => {
        const expiresAt = until === Infinity ? 0 : until || undefined;
        return this.mappings.write(request, address, entry, expiresAt, durability);
      });
      await allEnded(writes);
    }
  }
}
