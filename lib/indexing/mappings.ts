import { EVERY_KEY } from '../index/condition.js';
import type { Entry } from '../index/entries.js';
import type { Locks } from '../kv/locks.js';
import type { Durability } from '../kv/quorum.js';
import type { QuorumWriter } from '../kv/quorum-write.js';
import type { Catalog } from '../metadata/catalog.js';
import type { Placement } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { Copy } from '../metadata/shard.js';
import { type Address, type BucketId, mappingBucket, mappingKey } from '../object/address.js';
import type { Content } from '../object/record.js';
import { plainSelection } from '../protocol/scan.js';
import type { Replica } from '../ring/ring.js';
import type { RequestContext, Usable } from '../rpc/request.js';
import type { Attempt, Router } from '../rpc/router.js';
import { type ByteString, prefixed, type Span } from '../util/bytes.js';

const NOTHING: Content = { value: new Uint8Array(), contentType: '', meta: [], entries: [] };
const BYTES_MAX = 1 << 20;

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

/**
 * A lookup index keeps one small object, a mapping, for each (term, key). Mappings are placed by their term alone, so one
 * partition has all of a term's keys. They are replicated and repaired like any other object.
 */
export class Mappings {
  constructor(
    private readonly catalog: Catalog,
    private readonly placement: Placement,
    private readonly sequencer: Pick<Sequencer, 'next'>,
    private readonly router: Router,
    private readonly locks: Locks,
    private readonly quorumWriter: QuorumWriter,
  ) {}

  /** Stores a mapping until `expiresAt`, or without that removes it. The caller has the lock of the object that it names. */
  async write(
    request: RequestContext,
    owner: Pick<Address, 'bucket' | 'key'>,
    entry: Entry,
    expiresAt: number | undefined,
    durability: Durability,
  ): Promise<void> {
    const address = this.placement.addressOf(mappingBucket(owner.bucket), mappingKey(entry, owner.key));
    // The mapping's own lock keeps a repair out.
    await this.locks.run(request, address, () =>
      this.quorumWriter.begin(request, [address], durability).run((seqNo) => {
        const siblings = expiresAt === undefined ? [] : [{ seqNo, lastModified: 0, expiresAt, ...NOTHING }];
        return [{ address, previous: 'unknown', object: { seqNo, generation: 1, siblings, jobs: [] } }];
      }),
    );
  }

  /** The partition that holds all the mappings of one of a bucket's entries. */
  partitionOf(bucket: BucketId, entry: Entry): number {
    return this.placement.addressOf(mappingBucket(bucket), mappingKey(entry, '')).partition;
  }

  /** Reads a term's mappings from one current replica. */
  async read(request: RequestContext, { entry, countMax, reverse, now, ...read }: MappingRead): Promise<Mapped> {
    const bucket = mappingBucket(read.bucket);
    const prefix = `\0${mappingKey(entry, '')}`;
    const partition = this.partitionOf(read.bucket, entry);
    const spec = { selection: { ...plainSelection(bucket, EVERY_KEY), reverse }, output: 'rows', now } as const;
    let plannedAt = 0;
    const attempt = (usable: Usable): Attempt<Copy | undefined> => {
      const shard = this.catalog.shard(bucket, partition);
      const plan = shard.current.find(usable);
      plannedAt = this.sequencer.next;
      return { plan, blocked: plan ? [] : [shard] };
    };
    const search = { attempt, awaitsRecovery: true, reserveMs: 0 };
    for (let span = prefixed(prefix, read.span); ; ) {
      const { plan: replica, blocked } = await this.router.find(request, search);
      if (!replica) throw this.router.unanswerable(request, blocked);
      if (request.leftMs <= 0) throw request.timeout(`partition ${partition} did not answer`, [partition]);
      const { vnode, node } = replica;
      const parts = [{ vnode, partitions: [partition], span, countMax, bytesMax: BYTES_MAX, probeMax: 0 }];
      const reply = await request.send(node, 'scan', [vnode], { op: 'scan', spec, parts });
      if (!reply.ok || !this.catalog.shard(bucket, partition).hasKept(replica, plannedAt)) continue;
      const { rows, rest, expiredAt } = reply.body[0]!;
      await request.secureExpiry(expiredAt);
      const keys = rows.map((row) => row.slice(prefix.length));
      if (keys.length > 0 || !rest) return { keys, more: rest !== undefined, replica, partition };
      span = rest;
    }
  }
}
