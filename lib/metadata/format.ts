// The metadata as the control file and the nodes' copies hold it: a header line with the format version and a checksum, then JSON. See docs/internals/format.md.
import { crc32 } from 'node:zlib';
import { pathOf } from '../filter/path.js';
import type { IndexDeclaration } from '../index/declaration.js';
import type { BucketId } from '../object/address.js';
import type { FeedSettings } from '../object/feed-mark.js';
import type { SeqNo } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import { asBuffer, type ByteString } from '../util/bytes.js';
import type { ErrorCode } from '../util/errors.js';
import type { BucketProps } from './types.js';

export const FORMAT_VERSION = 2;

export interface Member {
  readonly name: NodeName;
  /** Null until its store has been created, and again once that is lost. */
  storeId: string | null;
  /** A store that opens with fewer batches than this has lost writes. */
  batches: number;
  /** One with fewer than this has lost writes that not even a power cut should take. */
  syncedBatches: number;
  /** Its store was last seen in a directory that `nodeDirs` named. */
  hasOwnDir: boolean;
  leaving: boolean;
}

export function newMember(name: NodeName): Member {
  return { name, storeId: null, batches: 0, syncedBatches: 0, hasOwnDir: false, leaving: false };
}

// The names in this file are stored. A replication group is called a `lane` here, and a job's task its `order`.

export interface TypeState {
  readonly name: ByteString;
  props: BucketProps;
  lane: number;
  /** Present once a change of props has touched the feed. Without it, a feed has been on from the start. */
  feed?: FeedHistory | undefined;
}

export type FeedHistory = Pick<FeedSettings, 'since' | 'floorMs'>;

export interface IndexState extends IndexDeclaration {
  /** The build that a restart cut short. It goes on when `createIndex` brings the function again. */
  readonly pausedBuild?: JobState | undefined;
}

export interface JobState {
  readonly id: number;
  readonly kind: 'createIndex' | 'dropIndex' | 'updateWhere' | 'deleteWhere' | 'fillFeed' | 'dropFeed';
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
  /** For an index job, the keys to visit again at the end of its pass. Without it, the pass begins anew. */
  revisits?: ByteString[] | undefined;
  /** A build has met terms in its field that it did not put there. */
  foundTerms?: boolean | undefined;
  /** The job has dealt with the objects, and its cursor is among the mappings. */
  isAtMappings?: boolean | undefined;
}

/** Only a bucket with settings of its own has one. */
export interface BucketState {
  readonly id: BucketId;
  props: Partial<BucketProps>;
  /** Null while it shares its type's group. */
  lane: number | null;
  indexes: readonly IndexState[];
  feed?: FeedHistory | undefined;
  /** The feed's `since` when every object was last known to have a mark. */
  filledSince?: SeqNo | undefined;
}

export interface ShardState {
  readonly partition: number;
  readonly copies: readonly (readonly [vnode: number, node: NodeName, complete: boolean])[];
  /** Positions in `copies`. */
  readonly sets: readonly (readonly number[])[];
}

export interface GroupState {
  readonly id: number;
  readonly nVal: number;
  /** A partition that is not listed is held by its primaries alone, all current. */
  readonly shards: readonly ShardState[];
}

/** One opening of the cluster, and the first version of the metadata that it saved. */
export interface Opening {
  readonly id: string;
  readonly from: number;
  /** The cluster's time when it began. */
  readonly time: number;
}

export interface Versioned {
  /** Goes up with each save. */
  readonly version: number;
  /** The latest openings, oldest first. */
  readonly openings: readonly Opening[];
}

export interface TimeState {
  /** The cluster's time at the save. */
  readonly timeFloor: number;
  /** No later expiry has been shown or reaped. The cluster's time never again starts before this. */
  readonly timeLease: number;
  /** How far the cluster's time was ahead of the wall clock. */
  readonly timeOffset: number;
  /** The offset at which the two agree. It is 0 unless a jump of the wall clock has been accepted. */
  readonly acceptedOffset: number;
}

export const NO_TIME: TimeState = { timeFloor: 0, timeLease: 0, timeOffset: 0, acceptedOffset: 0 };

/** A node that is no longer a member, and whose store has yet to be cleared away. */
export interface Departed {
  readonly name: NodeName;
  /** It had handed everything over, so a later try may delete its store. Any other store is then set aside. */
  readonly isSpent: boolean;
}

/** A bucket that may have commit records beside it. */
export interface Transacting {
  readonly home: BucketId;
  /** A record with a lower number is void. */
  readonly since: SeqNo;
  /** The buckets that its records may write to, itself among them. */
  readonly buckets: readonly BucketId[];
}

export interface MetadataState extends Versioned, TimeState {
  readonly clusterId: string;
  /** True only in a file written by a close that left no write in doubt. */
  readonly clean: boolean;
  /** No sequence number from here up has been used. */
  readonly stampFloor: SeqNo;
  readonly ringVersion: number;
  readonly owners: readonly NodeName[];
  readonly members: readonly Member[];
  /** Absent while there are none. */
  readonly departed?: readonly Departed[] | undefined;
  readonly types: readonly TypeState[];
  readonly buckets: readonly BucketState[];
  readonly lanes: readonly GroupState[];
  readonly jobs: readonly JobState[];
  /** Absent while no commit record can exist. */
  readonly transacting?: readonly Transacting[] | undefined;
  /** How many times a loss of writes has been accepted. It is absent until one has. */
  readonly lossesAccepted?: number | undefined;
  /** In a backup and all that descends from it, the sequence numbers that the original cluster went on to use. */
  readonly foreignSeqNos?: readonly (readonly [from: SeqNo, below: SeqNo])[] | undefined;
}

/** It starts from the number before the format's, so that a file cannot pass for one of another format. */
function checksumOf(format: number, body: string): number {
  return crc32(body, format - 1);
}

/** `buckets` stands in for the state's own: runs of them that are JSON already, without the brackets. */
export function encodeState(state: MetadataState, buckets?: readonly Uint8Array[]): Uint8Array {
  const text = `${JSON.stringify(buckets ? { ...state, buckets: [] } : state)}\n`;
  // Quotes within strings are escaped, and nothing before this field has another of its name.
  const at = text.indexOf('"buckets":[') + '"buckets":['.length;
  const comma = Buffer.from(',');
  const runs = (buckets ?? []).flatMap((run) => [comma, run]).slice(1);
  const [head, tail] = [text.slice(0, at), Buffer.from(text.slice(at))];
  const checksum = [...runs, tail].reduce((sum, part) => crc32(part, sum), checksumOf(FORMAT_VERSION, head));
  return Buffer.concat([Buffer.from(`ringdex ${FORMAT_VERSION} ${checksum}\n${head}`), ...runs, tail]);
}

const HEADER = /^ringdex (\d+) (\d+)\n/;

/** The format version that the header gives, if there is a header. */
export function formatOf(bytes: Uint8Array): number | undefined {
  const [, version] = HEADER.exec(asBuffer(bytes).toString('latin1', 0, 64)) ?? [];
  return version === undefined ? undefined : Number(version);
}

/** Whether the bytes are of this format, and intact except for the digit that says so. */
export function isMisnumbered(bytes: Uint8Array): boolean {
  const mended = Buffer.from(bytes);
  mended.write(`ringdex ${FORMAT_VERSION}`);
  return decodeState(mended) !== undefined;
}

/** Undefined unless the bytes are intact, and of a format that this release reads. */
export function decodeState(bytes: Uint8Array): MetadataState | undefined {
  const text = asBuffer(bytes).toString();
  const [header = '', version, checksum] = HEADER.exec(text) ?? [];
  const body = text.slice(header.length);
  const format = Number(version);
  if (!(format >= 1 && format <= FORMAT_VERSION) || Number(checksum) !== checksumOf(format, body)) return;
  const state = JSON.parse(body) as MetadataState;
  return format === 1 ? fromFormat1(state) : state;
}

type HasPath = Pick<IndexState, 'path'>;

/** In format 1 every dot of a path ended a step, even one after a backslash. */
function escaped<Index extends HasPath>(index: Index): Index {
  return { ...index, path: index.path && pathOf(index.path.split('.')) };
}

/** Format 1 did not number its saves, and counted a store's batches only when its node stopped. */
function fromFormat1(state: MetadataState): MetadataState {
  const members = state.members.map((member) => ({ ...member, syncedBatches: member.batches, hasOwnDir: false }));
  const buckets = state.buckets.map((bucket) => ({
    ...bucket,
    indexes: bucket.indexes.map((index) => ({
      ...escaped(index),
      ownsUnknown: index.path !== null && index.state === 'ready',
    })),
  }));
  const jobs = state.jobs.map((job) => {
    const order = job.order as string | null | { readonly declared: readonly HasPath[] };
    return typeof order === 'string' || !order
      ? job
      : { ...job, order: { ...order, declared: order.declared.map(escaped) } };
  });
  return {
    ...state,
    buckets,
    jobs,
    version: 0,
    openings: [],
    members,
    timeLease: state.timeFloor,
    timeOffset: 0,
    acceptedOffset: 0,
  };
}
