import type { RequestContext, Usable } from '../rpc/request.js';
import { type Attempt, reach, unanswerable } from '../rpc/router.js';
import type { Shard } from '../metadata/shard.js';
import { RingdexError } from '../util/errors.js';
import { decodeRecord, type SeqNo, type StoredObject } from '../object/record.js';
import { type NodeName, preferenceList, type Replica } from '../ring/ring.js';
import type { Address } from '../object/address.js';

export interface ReadNeeds {
  /** `current` needs one current copy among those read. `primary` and `any` take what they find. */
  readonly source: 'current' | 'primary' | 'any';
  readonly r: number;
  readonly pr: number;
  /** Give up when the call has only this much time left. */
  readonly reserveMs: number;
}

export interface Read {
  /** The latest version among the copies read, which may be a tombstone. */
  readonly object: StoredObject | undefined;
  /** Whether some of those copies had an older one. */
  readonly differs: boolean;
  /** The next stamp when they were asked. */
  readonly askedAt: SeqNo;
}

/** Reads objects of one bucket and partition. */
export async function readObjects(
  call: RequestContext,
  addresses: readonly Address[],
  needs: ReadNeeds,
): Promise<Read[]> {
  const { control } = call;
  const { bucket, partition } = addresses[0]!;
  const ids = addresses.map(({ id }) => id);
  const { reserveMs } = needs;
  const attempt = (usable: Usable): Attempt<Replica[]> =>
    pickReplicas(control.shard(bucket, partition), control.placement.owners, usable, needs);
  for (;;) {
    const { plan, blocked } = await reach(call, { attempt, awaitsRecovery: needs.source === 'current', reserveMs });
    if (blocked.length > 0) throw plan.length > 0 ? tooFew(plan, needs) : unanswerable(call, blocked);
    const leftMs = call.leftMs - reserveMs;
    if (leftMs <= 0) throw call.timeout(`partition ${partition} did not answer`, [partition]);
    const shard = control.shard(bucket, partition);
    const askedAt = control.sequencer.now;
    // The plan was made before an await.
    if (needs.source === 'current' && !shard.current.includes(shard.find(plan[0]!)!)) continue;
    const replies = await call.sendToEach(
      plan,
      'get',
      (vnode) => ({ op: 'get', slot: { vnode, partition }, ids }),
      leftMs,
    );
    if (!replies.every((reply) => reply.ok)) continue;
    if (needs.source === 'current' && !control.shard(bucket, partition).hasKept(plan[0]!, askedAt)) continue;
    return ids.map((_, at) =>
      latestOf(
        replies.map(({ body }) => body[at] && decodeRecord(body[at])),
        askedAt,
      ),
    );
  }
}

function latestOf(objects: readonly (StoredObject | undefined)[], askedAt: SeqNo): Read {
  const object = objects.reduce((best, next) => ((next?.seqNo ?? 0) > (best?.seqNo ?? 0) ? next : best));
  return { object, differs: objects.some((other) => other?.seqNo !== object?.seqNo), askedAt };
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
