// Keeps lookup indexes in step with one write. A mapping is stored before its object and removed after it, so every
// entry that any replica could show has one. Readers check each mapping against its object.
import type { RequestContext } from '../rpc/request.js';
import type { IndexState } from '../metadata/format.js';
import { RingdexError } from '../util/errors.js';
import { type Entry, fieldOfEntry } from '../index/entries.js';
import type { StoredObject } from '../object/record.js';
import { allEnded } from '../util/mutex.js';
import type { Address } from '../object/address.js';
import { writeMapping } from './mappings.js';
import type { Durability } from '../kv/quorum-write.js';

/** Entries, each with the time until which it lasts. */
export type Lifetimes = ReadonlyMap<Entry, number>;

export function lifetimesOf(object: StoredObject | undefined, indexes: readonly IndexState[]): Lifetimes {
  const fields = new Set(indexes.map(({ field }) => field));
  const lifetimes = new Map<Entry, number>();
  for (const { entries, expiresAt } of object?.siblings ?? []) {
    for (const entry of entries) {
      if (fields.has(fieldOfEntry(entry)))
        lifetimes.set(entry, Math.max(expiresAt || Infinity, lifetimes.get(entry) ?? 0));
    }
  }
  return lifetimes;
}

export interface MappingPlan {
  readonly before: Lifetimes;
  /** 0 removes the mapping. */
  readonly after: Lifetimes;
}

/**
 * `isTrusted` says whether an entry in `old` is sure to have its mapping. With `isInDoubt`, a write that failed may
 * yet surface with a longer life than either.
 */
export function planMappings(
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

/** Settles only when none of the writes is under way, since they rely on the object's lock. */
export async function writeMappings(
  call: RequestContext,
  address: Address,
  mappings: Lifetimes,
  durability: Durability,
): Promise<void> {
  for (const waiting = [...mappings]; waiting.length > 0; ) {
    const writes = waiting.splice(0, WRITES_AT_ONCE).map(([entry, until]) => {
      const expiresAt = until === Infinity ? 0 : until || undefined;
      return writeMapping(call, address, entry, expiresAt, durability);
    });
    await allEnded(writes);
  }
}

/** The object is stored by now, and a mapping that is left over costs only space. */
export async function tidyMappings(...given: Parameters<typeof writeMappings>): Promise<void> {
  await writeMappings(...given).catch((error: unknown) => {
    if (!(error instanceof RingdexError)) throw error;
  });
}
