// What a put or a delete wants, as pure functions that the write pipeline calls once it has read the stored object.
import type { Filter } from '../filter/parse.js';
import type { IndexDeclaration } from '../index/declaration.js';
import { checkEntryBytes, type Entry } from '../index/entries.js';
import { allowingStoredPlaces } from '../index/place.js';
import type { ByteString } from '../util/bytes.js';
import { RingdexError } from '../util/errors.js';
import { applyChange, type Change, checkConditions, isConditional, survivors, type WriteContext } from './change.js';
import { compileFilter } from './match.js';
import { byWallClock, type Content, latestExpiry, type MaybeObject, type SeqNo } from './record.js';
import { type EntryRequest, needsStoredEntries, resolveEntries } from './resolve-entries.js';
import type { Encoding } from './value.js';

/** Makes the object's next version, or undefined to keep the stored one. It runs again if the indexes change. */
export type Compose = (seqNo: SeqNo, indexes: readonly IndexDeclaration[]) => MaybeObject;

/** What a write wants. */
export interface Intent {
  /** Whether the write depends on the stored object, and so fails if no current replica can be read. */
  readonly needsStored: boolean;
  /**
   * Runs once, under the key's lock. It throws to refuse the write, and returns undefined to write nothing. `stored` is
   * the record that `live` comes from, which may be a tombstone or have expired.
   */
  decide(live: MaybeObject, context: WriteContext, stored?: MaybeObject): Compose | undefined;
  /** Says which unique terms to reserve. The default is all that the object is not known to hold already. */
  readonly reserves?: (entry: Entry) => boolean;
}

/** The options that puts, deletes and updates share. */
export interface WriteSettings {
  /** Null for never, and undefined for the bucket's default. */
  readonly ttlMs?: number | null | undefined;
  /** The `if` option. */
  readonly filter?: Filter | undefined;
  readonly encoding: Encoding;
}

/** A change that, if it has content, also says how its entries are to be worked out. */
export type EntryChange = Change & { readonly request?: EntryRequest | undefined };

/** When an object that is written now expires, or 0 for never. */
export function expiryOf({ ttlMs }: WriteSettings, context: WriteContext): number {
  const ms = ttlMs === undefined ? context.ttlMs : ttlMs;
  return ms ? context.now + Math.ceil(ms) : 0;
}

export function checkFilter(
  key: ByteString,
  live: MaybeObject,
  { filter, encoding }: WriteSettings,
  { timeOffset }: WriteContext,
): void {
  if (!filter || compileFilter(filter)(key, live && byWallClock(live, timeOffset), encoding)) return;
  const cause = live ? 'the object does not pass the filter' : 'the key is missing';
  throw new RingdexError('CONDITION_FAILED', `if failed: ${cause}`);
}

/** Checks a change's conditions, and returns what makes the next version from it. */
export function composer(key: ByteString, live: MaybeObject, change: EntryChange, context: WriteContext): Compose {
  checkConditions(live, change);
  let { request } = change;
  if (request && live && context.allowMult) request = { ...request, surviving: survivors(live, change) };
  return (seqNo, indexes) => {
    const stored = live?.siblings ?? [];
    const resolve = (): Content | undefined =>
      change.content && resolveEntries(change.content, request!, stored, indexes);
    const content = allowingStoredPlaces(stored, resolve);
    if (content) checkEntryBytes(content.entries, key, stored[0]?.entries);
    return applyChange(live, content === change.content ? change : { ...change, content }, context, seqNo);
  };
}

/** The intent of a put or a delete. */
export function changeIntent(key: ByteString, change: EntryChange, settings: WriteSettings): Intent {
  return {
    needsStored:
      isConditional(change) ||
      settings.filter !== undefined ||
      (settings.ttlMs === undefined && keepsExpiry(change)) ||
      (change.request !== undefined && needsStoredEntries(change.request)),
    decide(live, context) {
      checkFilter(key, live, settings, context);
      const expiresAt =
        expiryOf(settings, context) || (settings.ttlMs === undefined ? keptExpiry(live, change, context) : 0);
      return composer(key, live, expiresAt > 0 ? { ...change, expiresAt } : change, context);
    },
  };
}

/** Whether a put read an object with an expiry, and so keeps one. The stored expiry may be later, so it is read too. */
function keepsExpiry({ content, context, ifUnchanged = context }: Change): boolean {
  return content !== undefined && ifUnchanged !== undefined && ifUnchanged.expiresAt > 0;
}

/** The expiry of the siblings that the put replaces, or if there are none, of those that its writer read. */
function keptExpiry(live: MaybeObject, change: Change, { allowMult }: WriteContext): number {
  if (!keepsExpiry(change)) return 0;
  const left = live && allowMult ? survivors(live, change) : [];
  const replaced = live?.siblings.filter((sibling) => !left.includes(sibling)) ?? [];
  return replaced.length > 0 ? latestExpiry(replaced) : (change.ifUnchanged ?? change.context)!.expiresAt;
}
