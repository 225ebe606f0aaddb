// Riak has no form for `_geo` entries, so its clients cannot send back the ones that an object had when they read it.
// The vclock of such an object is marked, and only a put with a marked vclock pays for the read that keeps them.
import type { Indexes, StoredIndexes } from '../../api/object-types.js';
import { asBuffer } from '../../util/bytes.js';
import { kindOf } from '../../index/field.js';

const MARK = Buffer.from('places:');

/** Undefined if there are none. */
export function placesOf(indexes: StoredIndexes<Uint8Array> | undefined): Indexes | undefined {
  const places = Object.entries(indexes ?? {}).filter(([name]) => kindOf(name) === 'geo');
  return places.length > 0 ? Object.fromEntries(places) : undefined;
}

export function vclockOf(context: string, places: Indexes | undefined): Uint8Array {
  const bytes = Buffer.from(context, 'base64url');
  return places ? Buffer.concat([MARK, bytes]) : bytes;
}

export function hadPlaces(vclock: Uint8Array | undefined): boolean {
  return vclock !== undefined && MARK.equals(vclock.subarray(0, MARK.length));
}

export function contextOf(vclock: Uint8Array): string {
  return asBuffer(vclock).toString('base64url', hadPlaces(vclock) ? MARK.length : 0);
}
