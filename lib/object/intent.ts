import type { RequestContext } from '../rpc/request.js';
import type { IndexState } from '../metadata/format.js';
import { RingdexError } from '../util/errors.js';
import { compileFilter } from './match.js';
import type { Filter } from '../filter/parse.js';
import { checkEntryBytes, type Entry } from '../index/entries.js';
import { allowingStoredPlaces } from '../index/place.js';
import { applyChange, type Change, checkConditions, isConditional, survivors } from './change.js';
import { byWallClock, latestExpiry } from './expiry.js';
import type { Content, SeqNo, StoredObject } from './record.js';
import type { Encoding } from './value.js';
import type { Address } from './address.js';
import { type EntryRequest, needsStoredEntries, resolveEntries } from './resolve-entries.js';

/** Makes the next version under these index definitions, or nothing if the stored one will do. It may run twice. */
export type Compose = (seqNo: SeqNo, indexes: readonly IndexState[]) => StoredObject | undefined;

/** What a write wants. */
export interface Intent {
  /** It cannot be decided without a current replica's object. */
  readonly needsStored: boolean;
  /** Runs once, under the key's lock. Undefined writes nothing. */
  decide(live: StoredObject | undefined, now: number): Compose | undefined;
  /** Which unique terms to check for other holders. The default is all that are not known to be its own. */
  claims?(entry: Entry): boolean;
}

export interface WriteSettings {
  /** Null for never, and undefined for the bucket's default. */
  readonly ttlMs?: number | null | undefined;
  readonly filter?: Filter | undefined;
  readonly encoding: Encoding;
}

export function expiryOf(
  call: RequestContext,
  { bucket }: Address,
  ttlMs: WriteSettings['ttlMs'],
  now: number,
): number {
  const ms = ttlMs === undefined ? call.control.catalog.settings(bucket).props.ttlMs : ttlMs;
  return ms ? now + Math.ceil(ms) : 0;
}

export function checkFilter(
  { control }: RequestContext,
  { key }: Address,
  live: StoredObject | undefined,
  { filter, encoding }: WriteSettings,
): void {
  if (!filter || compileFilter(filter)(key, live && byWallClock(live, control.time.offsetMs), encoding)) return;
  throw new RingdexError(
    'CONDITION_FAILED',
    `if failed: ${live ? 'the object does not pass the filter' : 'the key is missing'}`,
  );
}

/** A change, and for one with content, what it says of its entries. */
export type EntryChange = Change & { readonly request?: EntryRequest | undefined };

export function composer(
  call: RequestContext,
  address: Address,
  live: StoredObject | undefined,
  change: EntryChange,
): Compose {
  const { catalog, endingJobs, jobs, runtime } = call.control;
  const { allowMult } = catalog.settings(address.bucket).props;
  checkConditions(live, change);
  const request =
    allowMult && live && change.request ? { ...change.request, surviving: survivors(live, change) } : change.request;
  return (seqNo, indexes) => {
    const stored = live?.siblings ?? [];
    const resolve = (): Content | undefined =>
      change.content && resolveEntries(change.content, request!, stored, indexes);
    const content = allowingStoredPlaces(stored, resolve);
    if (content) checkEntryBytes(content.entries, address.key, stored[0]?.entries);
    return applyChange(live, content === change.content ? change : { ...change, content }, {
      seqNo,
      allowMult,
      lastModified: runtime.clock.now(call.coordinator),
      isRunning: (job) => jobs.has(job) || endingJobs.has(job),
    });
  };
}

/** A put or a delete. */
export function changeIntent(
  call: RequestContext,
  address: Address,
  change: EntryChange,
  terms: WriteSettings,
): Intent {
  return {
    needsStored:
      isConditional(change) ||
      terms.filter !== undefined ||
      (terms.ttlMs === undefined && keepsExpiry(change)) ||
      (change.request !== undefined && needsStoredEntries(change.request)),
    decide(live, now) {
      checkFilter(call, address, live, terms);
      const expiresAt =
        expiryOf(call, address, terms.ttlMs, now) ||
        (terms.ttlMs === undefined ? keptExpiry(call, address, live, change) : 0);
      return composer(call, address, live, expiresAt > 0 ? { ...change, expiresAt } : change);
    },
  };
}

/** A put that has read an object with an expiry keeps one. It must see what it replaces, which may last longer by now. */
function keepsExpiry({ content, context, ifUnchanged = context }: Change): boolean {
  return content !== undefined && ifUnchanged !== undefined && ifUnchanged.expiresAt > 0;
}

/** The expiry of what the put replaces, or failing that, of what it read. */
function keptExpiry(
  { control }: RequestContext,
  { bucket }: Address,
  live: StoredObject | undefined,
  change: Change,
): number {
  if (!keepsExpiry(change)) return 0;
  const left = live && control.catalog.settings(bucket).props.allowMult ? survivors(live, change) : [];
  const replaced = live?.siblings.filter((sibling) => !left.includes(sibling)) ?? [];
  return replaced.length > 0 ? latestExpiry(replaced) : (change.ifUnchanged ?? change.context)!.expiresAt;
}
