import { RingdexError } from '../errors.js';
import { checkLimit } from '../limits.js';
import { type Context, contextOfRead, knows } from './context.js';
import { type Content, isLive, type Sibling, type Stamp, type StoredObject } from './record.js';

/** A put, or without `content` a delete. */
export interface Change {
  readonly content?: Content | undefined;
  /** The siblings that it knows are replaced. */
  readonly context?: Context | undefined;
  readonly ifAbsent?: boolean | undefined;
  readonly ifUnchanged?: Context | undefined;
  /** The caller read the object and named no indexes, so it may not know that it would erase some. */
  readonly guardsEntries?: boolean | undefined;
}

export interface Occasion {
  readonly stamp: Stamp;
  readonly now: number;
  readonly allowMult: boolean;
}

/** Whether the outcome depends on the stored object, so that the change cannot be made without reading it. */
export function needsStored(change: Change, allowMult: boolean): boolean {
  return allowMult || Boolean(change.ifAbsent || change.guardsEntries) || change.ifUnchanged !== undefined;
}

/** The whole next version of an object. Throws if a condition fails. */
export function applyChange(stored: StoredObject | undefined, change: Change, occasion: Occasion): StoredObject {
  const live = isLive(stored) ? stored : undefined;
  checkConditions(live, change);
  const { stamp, now } = occasion;
  const siblings = occasion.allowMult && live ? survivors(live, change) : [];
  if (change.content) {
    const { value, contentType, meta, entries, attributes } = change.content;
    siblings.push({ stamp, lastModified: now, expiresAt: 0, contentType, meta, entries, value, attributes });
  }
  if (change.content && siblings.length > 1) {
    checkLimit('siblingsMax', siblings.length, 'the number of siblings');
    checkLimit('objectBytesMax', sizeOf(siblings), 'the size of the siblings together');
  }
  return { stamp, generation: (live?.generation ?? 0) + 1, siblings };
}

function checkConditions(live: StoredObject | undefined, change: Change): void {
  if (change.ifAbsent && live) throw new RingdexError('CONDITION_FAILED', 'ifAbsent failed: the key exists');
  if (change.ifUnchanged !== undefined && (!live || contextOfRead(live).written !== change.ifUnchanged.written)) {
    const what = live ? 'has changed since it was read' : 'no longer exists';
    throw new RingdexError('CONDITION_FAILED', `ifUnchanged failed: the object ${what}`);
  }
  if (change.guardsEntries && live?.siblings.some((sibling) => sibling.entries.length > 0)) {
    const advice = 'pass the indexes to keep, or indexes: {} to clear them';
    throw new RingdexError(
      'INVALID_INDEX',
      `this put names no indexes and would erase the object's entries: ${advice}`,
    );
  }
}

/** A put replaces the siblings that its writer saw. So does a delete, but one without a context removes them all. */
function survivors(live: StoredObject, change: Change): Sibling[] {
  const context = change.ifUnchanged ?? change.context;
  if (!context) return change.content ? [...live.siblings] : [];
  return live.siblings.filter((sibling) => !knows(context, sibling.stamp));
}

function sizeOf(siblings: readonly Sibling[]): number {
  let bytes = 0;
  for (const { value, entries, meta } of siblings) {
    bytes += value.length;
    for (const text of [...entries, ...meta.flat()]) bytes += text.length;
  }
  return bytes;
}
