import { EVERY_KEY } from '../index/condition.js';
import type { Entry } from '../index/entries.js';
import { type Durability, Replication } from '../kv/quorum-write.js';
import type { Copy } from '../metadata/shard.js';
import {
  type Address,
  addressOf,
  type BucketId,
  mappingBucket,
  mappingKey,
  mappingPartition,
} from '../object/address.js';
import type { Content } from '../object/record.js';
import { plainSelection } from '../protocol/scan.js';
import type { Replica } from '../ring/ring.js';
import type { RequestContext, Usable } from '../rpc/request.js';
import { type Attempt, reach, unanswerable } from '../rpc/router.js';
import type { ByteString } from '../util/bytes.js';
import { prefixed, type Span } from '../util/span.js';
import { versionOf } from '../vnode/apply.js';

const NOTHING: Content = { value: new Uint8Array(), contentType: '', meta: [], entries: [] };

/** Stores a mapping until `expiresAt`, or without that removes it. The caller has the lock of the object that it names. */
export async function writeMapping(
  call: RequestContext,
  owner: Pick<Address, 'bucket' | 'key'>,
  entry: Entry,
  expiresAt: number | undefined,
  durability: Durability,
): Promise<void> {
  const { locks, placement } = call.control;
  const address = addressOf(mappingBucket(owner.bucket), mappingKey(entry, owner.key), placement.ringSize);
  // Its own lock keeps a repair out. It takes no place among the requests, since the write that it serves has one.
  await locks.enter(address.id, call);
  try {
    await new Replication(call, [address], durability).run((seqNo) => {
      const siblings = expiresAt === undefined ? [] : [{ seqNo, lastModified: 0, expiresAt, ...NOTHING }];
      return [versionOf(address.id, address.partition, { seqNo, generation: 1, siblings, jobs: [] })];
    });
  } finally {
    locks.leave(address.id, call.progressAt);
  }
}

export interface MappingRead {
  readonly bucket: BucketId;
  readonly entry: Entry;
  /** Over the keys. */
  readonly span: Span;
  readonly countMax: number;
  readonly reverse: boolean;
  readonly now: number;
}

export interface Mapped {
  /** The keys that may have the entry. No other in the span does, up to the last of these if there are `more`. */
  readonly keys: ByteString[];
  readonly more: boolean;
  readonly replica: Replica;
  readonly partition: number;
}

const BYTES_MAX = 1 << 20;

/** Reads a term's mappings from one current replica. */
export async function readMappings(
  call: RequestContext,
  { entry, countMax, reverse, now, ...read }: MappingRead,
): Promise<Mapped> {
  const { control } = call;
  const bucket = mappingBucket(read.bucket);
  const prefix = `\0${mappingKey(entry, '')}`;
  const partition = mappingPartition(read.bucket, entry, control.placement.ringSize);
  const spec = { selection: { ...plainSelection(bucket, EVERY_KEY), reverse }, output: 'rows', now } as const;
  let plannedAt = 0;
  const attempt = (usable: Usable): Attempt<Copy | undefined> => {
    const shard = control.shard(bucket, partition);
    const plan = shard.current.find(usable);
    plannedAt = control.sequencer.now;
    return { plan, blocked: plan ? [] : [shard] };
  };
  for (let span = prefixed(prefix, read.span); ; ) {
    const { plan: replica, blocked } = await reach(call, { attempt, awaitsRecovery: true, reserveMs: 0 });
    if (!replica) throw unanswerable(call, blocked);
    if (call.leftMs <= 0) throw call.timeout(`partition ${partition} did not answer`, [partition]);
    const { vnode, node } = replica;
    const parts = [{ vnode, partitions: [partition], span, countMax, bytesMax: BYTES_MAX, probeMax: 0 }];
    const reply = await call.send(node, 'scan', [vnode], { op: 'scan', spec, parts });
    if (!reply.ok || !control.shard(bucket, partition).hasKept(replica, plannedAt)) continue;
    const { rows, rest, expiredAt } = reply.body[0]!;
    await call.secureExpiry(expiredAt);
    if (rows.length > 0 || !rest)
      return { keys: rows.map((row) => row.slice(prefix.length)), more: rest !== undefined, replica, partition };
    span = rest;
  }
}
