import type { Call } from '../control/call.js';
import type { IndexState } from '../control/state.js';
import { RingdexError } from '../errors.js';
import { compileFilter } from '../filter/match.js';
import type { Filter } from '../filter/parse.js';
import { checkEntryBytes, type Entry } from '../index/entries.js';
import { applyChange, type Change, isConditional } from '../object/change.js';
import { byWallClock } from '../object/expiry.js';
import type { Stamp, StoredObject } from '../object/record.js';
import type { Encoding } from '../object/value.js';
import type { Address } from './address.js';
import { isDeclared, refuseIgnored, withDeclared } from './declared.js';

/** Makes the next version under these index definitions, or nothing if the stored one will do. It may run twice. */
export type Compose = (stamp: Stamp, indexes: readonly IndexState[]) => StoredObject | undefined;

/** What a write wants. */
export interface Intent {
  /** It cannot be decided without a current replica's object. */
  readonly needsStored: boolean;
  /** Runs once, under the key's lock. Undefined writes nothing. */
  decide(live: StoredObject | undefined, now: number): Compose | undefined;
  /** Which unique terms to check for other holders. The default is all that are not known to be its own. */
  claims?(entry: Entry): boolean;
}

export interface Terms {
  /** Null for never, and undefined for the bucket's default. */
  readonly ttlMs?: number | null | undefined;
  readonly filter?: Filter | undefined;
  readonly encoding: Encoding;
}

export function expiryOf(call: Call, { bucket }: Address, ttlMs: Terms['ttlMs'], now: number): number {
  const ms = ttlMs === undefined ? call.control.catalog.settings(bucket).props.ttlMs : ttlMs;
  return ms ? now + Math.ceil(ms) : 0;
}

export function checkFilter(
  { control }: Call,
  { key }: Address,
  live: StoredObject | undefined,
  { filter, encoding }: Terms,
): void {
  if (!filter || compileFilter(filter)(key, live && byWallClock(live, control.time.offsetMs), encoding)) return;
  throw new RingdexError(
    'CONDITION_FAILED',
    `if failed: ${live ? 'the object does not pass the filter' : 'the key is missing'}`,
  );
}

export function composer(call: Call, address: Address, live: StoredObject | undefined, change: Change): Compose {
  const { catalog, endingJobs, jobs, runtime } = call.control;
  const { allowMult } = catalog.settings(address.bucket).props;
  return (stamp, indexes) => {
    const content =
      change.content && indexes.length > 0
        ? withDeclared(change.content, indexes, live?.siblings ?? [])
        : change.content;
    if (content !== change.content && !change.context && !change.ifUnchanged)
      refuseIgnored(change.content!, content!, live, indexes);
    if (content) checkEntryBytes(content.entries, address.key);
    return applyChange(live, content === change.content ? change : { ...change, content }, {
      stamp,
      allowMult,
      lastModified: runtime.clock.now(call.coordinator),
      isDeclared: (entry) => isDeclared(indexes, entry),
      isRunning: (job) => jobs.has(job) || endingJobs.has(job),
    });
  };
}

/** A put or a delete. */
export function changeIntent(call: Call, address: Address, change: Change, terms: Terms): Intent {
  return {
    needsStored: isConditional(change) || terms.filter !== undefined,
    decide(live, now) {
      checkFilter(call, address, live, terms);
      const expiresAt = expiryOf(call, address, terms.ttlMs, now);
      return composer(call, address, live, expiresAt > 0 ? { ...change, expiresAt } : change);
    },
  };
}
