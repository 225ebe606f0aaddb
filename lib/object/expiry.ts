import type { Sibling, StoredObject } from './record.js';

export function hasExpired(expiresAt: number, now: number): boolean {
  return expiresAt > 0 && expiresAt <= now;
}

/** What can be seen of an object at a time: undefined for a tombstone, and once every sibling has expired. */
export function liveAt(object: StoredObject | undefined, now: number): StoredObject | undefined {
  const isLive = (sibling: Sibling): boolean => !hasExpired(sibling.expiresAt, now);
  if (!object?.siblings.some(isLive)) return;
  return object.siblings.every(isLive) ? object : { ...object, siblings: object.siblings.filter(isLive) };
}
