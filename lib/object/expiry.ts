import type { Sibling, StoredObject } from './record.js';

export function hasExpired(expiresAt: number, now: number): boolean {
  return expiresAt > 0 && expiresAt <= now;
}

/** When the last of these siblings expires, or 0 if one never does. */
export function latestExpiry(siblings: readonly Sibling[]): number {
  let latest = 0;
  for (const { expiresAt } of siblings) {
    if (expiresAt === 0) return 0;
    latest = Math.max(latest, expiresAt);
  }
  return latest;
}

/** The latest expiry among the siblings that have expired by `now`, or 0 if none has. */
export function latestPastExpiry(object: StoredObject | undefined, now: number): number {
  let latest = 0;
  for (const { expiresAt } of object?.siblings ?? []) if (expiresAt <= now && expiresAt > latest) latest = expiresAt;
  return latest;
}

/** Converts expiries from the cluster's time to the users' wall clock, which is `offsetMs` behind it. */
export function byWallClock(object: StoredObject, offsetMs: number): StoredObject {
  if (offsetMs === 0) return object;
  const siblings = object.siblings.map((one) => ({ ...one, expiresAt: one.expiresAt && one.expiresAt - offsetMs }));
  return { ...object, siblings };
}

/** An object without its expired siblings. Undefined for a tombstone, and once every sibling has expired. */
export function liveAt(object: StoredObject | undefined, now: number): StoredObject | undefined {
  const isLive = (sibling: Sibling): boolean => !hasExpired(sibling.expiresAt, now);
  if (!object?.siblings.some(isLive)) return;
  return object.siblings.every(isLive) ? object : { ...object, siblings: object.siblings.filter(isLive) };
}
