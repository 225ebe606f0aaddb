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
}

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
type PackedObject = [SeqNo, number, PackedSibling[], ...jobs: number[]];

/** The checksum covers the object's id as well, so damage to the record's key is detected too. */
export function encodeRecord(id: ObjectId, { seqNo, generation, siblings, jobs }: StoredObject): Uint8Array {
  const packed = siblings.map((one) => {
    const fields: PackedSibling = [
      one.seqNo,
      one.lastModified,
      one.expiresAt,
      one.contentType,
      one.meta,
      one.entries,
      one.value,
    ];
    if (one.attributes?.length || one.origins) fields[7] = one.attributes ?? [];
    if (one.origins) fields[8] = one.origins;
    return fields;
  });
  return seal(id, [seqNo, generation, packed, ...jobs] satisfies PackedObject);
}

/** Decodes an intact record. The values share its memory. */
export function decodeRecord(record: Uint8Array): StoredObject {
  const [seqNo, generation, packed, ...jobs] = unseal(record) as PackedObject;
  const siblings = packed.map(
    ([writtenAt, lastModified, expiresAt, contentType, meta, entries, value, attributes, origins]): Sibling => ({
      seqNo: writtenAt,
      lastModified,
      expiresAt,
      contentType,
      meta,
      entries,
      value,
      attributes,
      origins,
    }),
  );
  return { seqNo, generation, siblings, jobs };
}

/** The entries of all siblings, sorted and each once. */
export function entriesIn({ siblings }: StoredObject): readonly Entry[] {
  return siblings.length === 1 ? siblings[0]!.entries : [...new Set(siblings.flatMap(({ entries }) => entries))].sort();
}
