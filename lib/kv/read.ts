import type { Catalog } from '../metadata/catalog.js';
import type { Placement } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { Shard } from '../metadata/shard.js';
import type { Address } from '../object/address.js';
import { decodeRecord, type MaybeObject, type SeqNo } from '../object/record.js';
import type { NodeRequest } from '../protocol/messages.js';
import { type NodeName, preferenceList, type Replica } from '../ring/ring.js';
import type { RequestContext, Usable } from '../rpc/request.js';
import type { Attempt, Router } from '../rpc/router.js';
import { RingdexError } from '../util/errors.js';

export interface ReadNeeds {
  /** `current` needs one current copy among those read. `primary` and `any` take what they find. */
  readonly source: 'current' | 'primary' | 'any';
  readonly r: number;
  readonly pr: number;
}

export interface Read {
  /** The latest version among the copies read, which may be a tombstone. */
  readonly object: MaybeObject;
  /** That version as it is stored. */
  readonly record: Uint8Array | undefined;
  /** Whether some of those copies had an older one. */
  readonly differs: boolean;
  /** The next sequence number when they were asked. */
  readonly askedAt: SeqNo;
}

/** The needs of a read that is made for a write, or for a check of one. */
export const ONE_CURRENT: ReadNeeds = { source: 'current', r: 1, pr: 0 };

/** Reads stored objects from their replicas. It takes no lock and repairs nothing. */
export class ReplicaReader {
  constructor(
    private readonly catalog: Catalog,
    private readonly placement: Placement,
    private readonly sequencer: Sequencer,
    private readonly router: Router,
  ) {}

  /** Reads objects of one bucket and partition, trying other replicas until the request has only `reserveMs` left. */
  async read(request: RequestContext, addresses: readonly Address[], needs: ReadNeeds, reserveMs = 0): Promise<Read[]> {
    const { bucket, partition } = addresses[0]!;
    const ids = addresses.map(({ id }) => id);
    const needsCurrent = needs.source === 'current';
    const attempt = (usable: Usable): Attempt<Replica[]> =>
      pickReplicas(this.catalog.shard(bucket, partition), this.placement.owners, usable, needs);
    const get = (vnode: number): NodeRequest<'get'> => ({ op: 'get', slot: { vnode, partition }, ids });
    for (;;) {
      const { plan, blocked } = await this.router.find(request, { attempt, awaitsRecovery: needsCurrent, reserveMs });
      if (blocked.length > 0) throw plan.length > 0 ? tooFew(plan, needs) : this.router.unanswerable(request, blocked);
      const leftMs = request.leftMs - reserveMs;
      if (leftMs <= 0) throw request.timeout(`partition ${partition} did not answer`, [partition]);
      const shard = this.catalog.shard(bucket, partition);
      const askedAt = this.sequencer.next;
      // The plan was made before an await, so its replica may have stopped being current.
      if (needsCurrent && !shard.current.includes(shard.find(plan[0]!)!)) continue;
      const replies = await request.sendToEach(plan, 'get', get, leftMs);
      if (!replies.every((reply) => reply.ok)) continue;
      // A replica that was emptied meanwhile answers as if the objects were missing.
      const answered = this.catalog.shard(bucket, partition);
      if (needsCurrent && !answered.hasKept(plan[0]!, askedAt)) continue;
      // A write in doubt may have reached the replica since it answered, and others may be showing it already.
      if (needsCurrent && answered.doubts.changedAt >= askedAt) continue;
      return ids.map((_, at) =>
        latestOf(
          replies.map(({ body }) => body[at]),
          askedAt,
        ),
      );
    }
  }
}

function latestOf(records: readonly (Uint8Array | undefined)[], askedAt: SeqNo): Read {
  const objects = records.map((record) => record && decodeRecord(record));
  const object = objects.reduce((best, next) => ((next?.seqNo ?? 0) > (best?.seqNo ?? 0) ? next : best));
  const differs = objects.some((other) => other?.seqNo !== object?.seqNo);
  return { object, record: records[objects.indexOf(object)], differs, askedAt };
}

/** The replicas to ask, with the one whose answer is trusted first. If blocked, those that could be found. */
function pickReplicas(shard: Shard, owners: readonly NodeName[], usable: Usable, needs: ReadNeeds): Attempt<Replica[]> {
  const { primaries, partition } = shard;
  const trusted = needs.source === 'current' ? shard.current : needs.source === 'primary' ? primaries : shard.copies;
  const first = trusted.find(usable);
  if (!first) return { plan: [], blocked: [shard] };
  if (needs.source === 'any') return { plan: trusted.filter(usable), blocked: [] };
  if (needs.r === 1 && needs.pr === 0) return { plan: [first], blocked: [] };
  const up = primaries.filter(usable);
  const fallbacks = preferenceList(owners, partition, primaries.length, (node) => usable({ vnode: partition, node }))
    .filter((replica) => !replica.primary)
    .map((replica) => shard.find(replica) ?? replica);
  const ranked = [...new Set<Replica>([first, ...up, ...shard.current.filter(usable), ...fallbacks])];
  const count = Math.max(needs.r, needs.pr + (up.includes(first) ? 0 : 1));
  return { plan: ranked.slice(0, count), blocked: ranked.length < count || up.length < needs.pr ? [shard] : [] };
}

function tooFew(found: readonly Replica[], { r, pr }: ReadNeeds): RingdexError {
  const need = found.length < r ? `r is ${r}, but only ${found.length} replicas` : `pr is ${pr}, but fewer primaries`;
  return new RingdexError('QUORUM_UNMET', `${need} are within reach`);
}
