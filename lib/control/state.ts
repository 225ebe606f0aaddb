// The control file: a header line with the format version and a checksum, then JSON. See docs/format.md.
import { crc32 } from 'node:zlib';
import { asBuffer, type ByteString } from '../bytes.js';
import { RingdexError } from '../errors.js';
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

/** Only a bucket with settings of its own has one. */
export interface BucketState {
  readonly id: BucketId;
  props: Partial<BucketProps>;
  /** Null while it shares its type's lane. */
  lane: number | null;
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
