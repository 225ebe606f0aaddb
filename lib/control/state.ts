// The control file: a header line with the format version and a checksum, then JSON. See docs/format.md.
import { crc32 } from 'node:zlib';
import { asBuffer, type ByteString } from '../bytes.js';
import { type ErrorCode, RingdexError } from '../errors.js';
import type { BucketId } from '../object/id.js';
import type { Stamp } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import type { BucketProps } from './options.js';

export const FORMAT_VERSION = 1;

export interface Member {
  readonly name: NodeName;
  /** Null until its store has been created, and again once that is lost. */
  storeId: string | null;
  /** A store that opens with fewer batches than this has lost writes. */
  batches: number;
  leaving: boolean;
}

export interface TypeState {
  readonly name: ByteString;
  props: BucketProps;
  lane: number;
}

/** A declared index. A change replaces the object, so readers can tell by identity. */
export interface IndexState {
  readonly name: string;
  readonly field: ByteString;
  /** Null if writes give its terms. */
  readonly path: string | null;
  readonly lookup: boolean;
  readonly unique: boolean;
  /** It alone changes in place, since queries take another object for an index with other entries. */
  resident: boolean;
  readonly state: 'building' | 'ready' | 'failed' | 'dropping';
}

export interface JobState {
  readonly id: number;
  readonly kind: 'createIndex' | 'dropIndex' | 'updateWhere' | 'deleteWhere';
  readonly bucket: BucketId;
  readonly recordsPerSecond: number | undefined;
  /** What it is to do, as JSON. Null if that involves a function, so that it cannot resume. */
  readonly order: unknown;
  /** The last row of the last batch that it finished. */
  cursor: ByteString | null;
  matched: number;
  changed: number;
  failed: number;
  failedKeys: string[];
  firstFailure: { readonly code: ErrorCode; readonly message: string } | null;
}

/** Only a bucket with settings of its own has one. */
export interface BucketState {
  readonly id: BucketId;
  props: Partial<BucketProps>;
  /** Null while it shares its type's lane. */
  lane: number | null;
  indexes: readonly IndexState[];
}

export interface ShardState {
  readonly partition: number;
  readonly copies: readonly (readonly [vnode: number, node: NodeName, complete: boolean])[];
  /** Positions in `copies`. */
  readonly sets: readonly (readonly number[])[];
}

export interface LaneState {
  readonly id: number;
  readonly nVal: number;
  /** A partition that is not listed is held by its primaries alone, all current. */
  readonly shards: readonly ShardState[];
}

export interface ControlState {
  readonly clusterId: string;
  /** True only in a file written by a close that left no failed write unsettled. */
  readonly clean: boolean;
  /** No stamp from here up has been used. */
  readonly stampFloor: Stamp;
  readonly ringVersion: number;
  readonly owners: readonly NodeName[];
  readonly members: readonly Member[];
  readonly types: readonly TypeState[];
  readonly buckets: readonly BucketState[];
  readonly lanes: readonly LaneState[];
  readonly jobs: readonly JobState[];
  /** Expiry never again takes the time to be earlier than this. */
  readonly timeFloor: number;
}

export function encodeState(state: ControlState): Uint8Array {
  const body = `${JSON.stringify(state)}\n`;
  return Buffer.from(`ringdex ${FORMAT_VERSION} ${crc32(body)}\n${body}`);
}

export function decodeState(bytes: Uint8Array): ControlState {
  const text = asBuffer(bytes).toString();
  const [header = '', version, checksum] = /^ringdex (\d+) (\d+)\n/.exec(text) ?? [];
  if (Number(version) > FORMAT_VERSION) {
    const message = `the cluster has disk format version ${version}, newer than this release's ${FORMAT_VERSION}`;
    throw new RingdexError('UNSUPPORTED', `${message}: upgrade ringdex`);
  }
  const body = text.slice(header.length);
  if (Number(version) !== FORMAT_VERSION || Number(checksum) !== crc32(body)) {
    throw new RingdexError(
      'CORRUPT',
      'the control file, ringdex.control, is damaged: restore the cluster from a backup',
    );
  }
  return JSON.parse(body) as ControlState;
}
