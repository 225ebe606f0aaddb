import { types } from 'node:util';
import { decodeEntries, type Derived, type Deriver, type Entry, fieldOfEntry, parseEntries } from '../index/entries.js';
import { allowingStoredPlaces } from '../index/place.js';
import { isHidden } from '../index/term.js';
import { type ByteString, toText } from '../util/bytes.js';
import { invalidArgument, messageOf, RingdexError, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import type { WriteContext } from './change.js';
import { contextOfRead } from './context.js';
import { refuseDeclared } from './declared.js';
import { checkFilter, composer, type EntryChange, expiryOf, type Intent, type WriteSettings } from './intent.js';
import { applyOperators, type Operator } from './operators.js';
import { type Content, type MaybeObject, type Origin, ORIGINS, withOrigins } from './record.js';
import { CONTENT_TYPES, decodeValue, encodeValue, isMessagePack } from './value.js';

/** The part of an update that is plain data, so that a job can store it and resume after a restart. */
export interface Edit extends WriteSettings {
  readonly operators: readonly Operator[];
  readonly add: readonly Entry[];
  readonly remove: readonly Entry[];
  /** The indexes from which all of the object's entries are removed. */
  readonly clear: readonly string[];
}

export interface Update extends Edit {
  readonly transform?: ((value: unknown) => unknown) | undefined;
  readonly deriver?: Deriver | undefined;
  /** The encoded value to start from if the key is missing. */
  readonly upsert?: Uint8Array | undefined;
}

export function updateIntent(key: ByteString, update: Update): Intent {
  return {
    needsStored: true,
    decide(live, context) {
      if (!live && !update.upsert) {
        throw new RingdexError('CONDITION_FAILED', `key ${show(toText(key))} is missing: to create it, pass upsert`);
      }
      if (live) checkFilter(key, live, update, context);
      return composer(key, live, updated(key, live, update, context), context);
    },
  };
}

/** The change that an update makes. It keeps meta, expiry and given entries, and derives the other entries again. */
export function updated(key: ByteString, live: MaybeObject, update: Update, context: WriteContext): EntryChange {
  const { encoding, deriver, ttlMs } = update;
  if (live && live.siblings.length > 1) {
    const advice = 'put the merged value with the context first';
    throw new RingdexError('CONFLICT', `key ${show(toText(key))} has ${live.siblings.length} siblings: ${advice}`);
  }
  const edited = [...[...update.add, ...update.remove].map(fieldOfEntry), ...update.clear];
  refuseDeclared(edited, context.indexes);
  const { seqNo: _, lastModified: __, expiresAt = 0, ...kept } = live?.siblings[0] ?? {};
  const old: Content = { value: update.upsert!, contentType: CONTENT_TYPES[encoding], meta: [], entries: [], ...kept };
  const changesValue = update.transform !== undefined || update.operators.length > 0;
  const value = changesValue
    ? encodeValue(encoding, transformed(decodeValue(encoding, old), update, !live))
    : old.value;
  const leavesJson = changesValue && encoding === 'msgpack' && !isMessagePack(old.contentType);
  const contentType = leavesJson ? CONTENT_TYPES.msgpack : old.contentType;
  checkLimit('valueBytesMax', value.length, 'the size of the value');
  const derived = allowingStoredPlaces([old], () => deriver?.derive({ value, contentType }));
  const isSameValue = live !== undefined && Buffer.compare(value, old.value) === 0;
  return {
    content: withOrigins({ ...old, value, contentType }, editEntries(old.entries, update, derived)),
    request: {
      kind: 'update',
      named: edited,
      deriver,
      derivedFields: derived?.fields ?? [],
      added: update.add,
      isSameValue,
    },
    context: live && contextOfRead(live),
    expiresAt: live && ttlMs === undefined ? expiresAt : expiryOf(update, context),
  };
}

/** Catches MongoDB's `upsert: true`. Here `upsert` is a value, and may be a boolean only if the result is one too. */
function refuseFlag(value: unknown, next: unknown): void {
  if (typeof value !== 'boolean' || typeof next === 'boolean') return;
  throw invalidArgument(
    `upsert is the value to start from, not a flag: pass {} to create a missing key, or leave it out`,
  );
}

function transformed(value: unknown, { transform, operators }: Update, isUpsert: boolean): unknown {
  if (!transform) {
    if (isUpsert) refuseFlag(value, {});
    applyOperators(value, operators);
    return value;
  }
  const next = callChange(transform, value);
  if (isUpsert) refuseFlag(value, next);
  return next;
}

/** Calls an update's function, and throws unless that returns a value. */
export function callChange(transform: (value: unknown) => unknown, value: unknown): unknown {
  let next: unknown;
  try {
    next = transform(value);
  } catch (cause) {
    throw new RingdexError('ABORTED', `the update function threw: ${messageOf(cause)}`, { cause });
  }
  if (types.isPromise(next)) next.catch(() => {});
  if (next === undefined || types.isPromise(next))
    throw invalidArgument(`the update function must return the new value at once, not ${show(next)}`);
  return next;
}

/** The entries that an update proposes. `resolveEntries` then decides which of the old ones among them stay. */
function editEntries(old: readonly Entry[], { add, remove, clear }: Edit, derived?: Derived): Map<Entry, Origin> {
  const removed = new Set(remove);
  // Regions may share covering cells, so those are worked out again from the regions that remain.
  const isKept = (field: ByteString): boolean => !clear.includes(field) && !isHidden(field);
  const left = old.filter((entry) => !removed.has(entry) && isKept(fieldOfEntry(entry)));
  const whole = removed.size > 0 ? parseEntries(decodeEntries(left, true)) : left;
  const ignored = add.find(
    (entry) => derived?.fields.includes(fieldOfEntry(entry)) && !derived.entries.includes(entry),
  );
  if (ignored !== undefined) {
    const problem = "takes its terms from the handle's indexes function, so addIndexes cannot add to it";
    throw new RingdexError('INVALID_INDEX', `${toText(fieldOfEntry(ignored))} ${problem}`);
  }
  const written = [...whole, ...add].filter((entry) => !derived?.fields.includes(fieldOfEntry(entry)));
  const entries = new Map<Entry, Origin>(written.map((entry) => [entry, ORIGINS.given]));
  for (const entry of derived?.entries ?? []) entries.set(entry, ORIGINS.derived);
  checkLimit('entriesMax', entries.size, 'the number of index entries');
  return entries;
}
