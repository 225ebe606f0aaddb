import type { Entry } from '../index/entries.js';
import type { ObjectId } from './address.js';
import { seal, unseal } from './sealed.js';

/** Orders every write of a cluster, across restarts. A sequence number comes from a counter, never from a clock. */
export type SeqNo = number;

/** What one write supplies. */
export interface Content {
  readonly value: Uint8Array;
  readonly contentType: string;
  readonly meta: readonly (readonly [name: string, value: string])[];
  /** Sorted, each once. */
  readonly entries: readonly Entry[];
  /** A letter of `ORIGINS` for each entry. A record of format 1 has none. */
  readonly origins?: string | undefined;
  /** What a protocol keeps with the value, such as Riak's charset and links. */
  readonly attributes?: Content['meta'] | undefined;
}

export interface Sibling extends Content {
  readonly seqNo: SeqNo;
  readonly lastModified: number;
  /** Epoch milliseconds, or 0 for never. */
  readonly expiresAt: number;
}

/** One version of an object. Replicas keep the higher `seqNo` and never merge. Without siblings it is a tombstone. */
export interface StoredObject {
  readonly seqNo: SeqNo;
  /** How many times the key has been written since it was created. Users see it, and it orders nothing. */
  readonly generation: number;
  /** Oldest first. */
  readonly siblings: readonly Sibling[];
  /** The running jobs that have changed it. */
  readonly jobs: readonly number[];
  /** Its place in the bucket's change feed, if the bucket has one. */
  readonly mark?: FeedMark | undefined;
}

/** Says when an object last changed. A write that leaves the siblings as they were keeps the mark that it finds. */
export interface FeedMark {
  readonly seqNo: SeqNo;
  /** The cluster's time at the change. */
  readonly at: number;
  /** How long the record stays after its delete or its expiry. */
  readonly keepMs: number;
}

/** What a read finds. It is undefined where there is no version, or none that is live. */
export type MaybeObject = StoredObject | undefined;

type PackedSibling = [
  SeqNo,
  number,
  number,
  string,
  Content['meta'],
  readonly Entry[],
  Uint8Array,
  Content['meta']?,
  string?,
];
type PackedMark = [seqNo: SeqNo, at: number, keepMs: number];
type PackedObject = [SeqNo, number, PackedSibling[], ...jobsAndThenMark: (number | PackedMark)[]];

/** The checksum covers the object's id as well, so damage to the record's key is detected too. */
export function encodeRecord(id: ObjectId, { seqNo, generation, siblings, jobs, mark }: StoredObject): Uint8Array {
  const packed = siblings.map((one) => {
    const { lastModified, expiresAt, contentType, meta, entries, value, attributes, origins } = one;
    const fields: PackedSibling = [one.seqNo, lastModified, expiresAt, contentType, meta, entries, value];
    if (attributes?.length || origins) fields[7] = attributes ?? [];
    if (origins) fields[8] = origins;
    return fields;
  });
  const record: PackedObject = [seqNo, generation, packed, ...jobs];
  if (mark) record.push([mark.seqNo, mark.at, mark.keepMs]);
  return seal(id, record);
}

/** Decodes an intact record. The values share its memory. */
export function decodeRecord(record: Uint8Array): StoredObject {
  const [seqNo, generation, packed, ...rest] = unseal(record) as PackedObject;
  const last = Array.isArray(rest.at(-1)) ? (rest.pop() as PackedMark) : undefined;
  const siblings = packed.map((fields): Sibling => {
    const [writtenAt, lastModified, expiresAt, contentType, meta, entries, value, attributes, origins] = fields;
    return { seqNo: writtenAt, lastModified, expiresAt, contentType, meta, entries, value, attributes, origins };
  });
  const mark = last && { seqNo: last[0], at: last[1], keepMs: last[2] };
  return { seqNo, generation, siblings, jobs: rest as number[], mark };
}

/** The entries of all siblings, sorted and each once. */
export function entriesIn({ siblings }: StoredObject): readonly Entry[] {
  return siblings.length === 1 ? siblings[0]!.entries : [...new Set(siblings.flatMap(({ entries }) => entries))].sort();
}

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
export function latestPastExpiry(object: MaybeObject, now: number): number {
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
export function liveAt(object: MaybeObject, now: number): MaybeObject {
  const isLive = (sibling: Sibling): boolean => !hasExpired(sibling.expiresAt, now);
  if (!object?.siblings.some(isLive)) return;
  return object.siblings.every(isLive) ? object : { ...object, siblings: object.siblings.filter(isLive) };
}

// Each stored entry records where it came from, so that a later write can tell whether to keep, redo or drop it.

export const ORIGINS = {
  /** A writer gave it. */
  given: 'g',
  /** A handle's `indexes` function derived it from the value. */
  derived: 'd',
  /** A declared path yielded it from the value, and no writer gave it. */
  yielded: 'p',
  /** It was stored by format 1, which recorded no origins. */
  unknown: 'u',
} as const;

export type Origin = (typeof ORIGINS)[keyof typeof ORIGINS];

export function originsOf({ entries, origins }: Pick<Content, 'entries' | 'origins'>): Map<Entry, Origin> {
  return new Map(entries.map((entry, at) => [entry, (origins?.[at] ?? ORIGINS.unknown) as Origin]));
}

export function withOrigins<Given extends Content>(content: Given, origins: ReadonlyMap<Entry, Origin>): Given {
  const entries = [...origins.keys()].sort();
  return { ...content, entries, origins: entries.map((entry) => origins.get(entry)).join('') };
}
