import type { ByteString } from '../util/bytes.js';
import type { RequestContext, Usable } from '../rpc/request.js';
import type { ReplicationGroup } from '../metadata/placement.js';
import { type Attempt, reach, unanswerable } from '../rpc/router.js';
import { RingdexError } from '../util/errors.js';
import { type Span, startingWith } from '../util/span.js';
import { bucketOf, splitBucketId, typePrefix } from '../object/address.js';
import type { NodeName } from '../ring/ring.js';
import { type Assignment, hasKept, type Planner } from './planner.js';

/** The replicas that between them answer for every bucket of a type. */
interface Cover {
  /** For each node, its partitions by lane and then by vnode. */
  readonly shares: ReadonlyMap<NodeName, Map<number, Map<number, readonly number[]>>>;
  /** Whether what they have answered so far counts. */
  readonly isSound: () => boolean;
}

/** The names of a type's buckets that hold an object, in byte order. */
export async function listBuckets(call: RequestContext, planner: Planner, type: ByteString): Promise<ByteString[]> {
  const now = call.control.now();
  const names = new Set<ByteString>();
  const prefix = typePrefix(type);
  let span = startingWith(prefix);
  for (;;) {
    const { shares, isSound } = await coverType(call, planner, type);
    let unread = Array.from(shares.keys(), (node): readonly [NodeName, Span] => [node, span]);
    for (;;) {
      call.checkAborted();
      if (call.control.closing) throw new RingdexError('CLOSED', 'the cluster was closed during the query');
      if (call.leftMs <= 0) throw call.timeout('the nodes did not list their buckets');
      const replies = await Promise.all(
        unread.map(([node, rest]) => {
          const own = shares.get(node)!;
          const vnodes = [...own.values()].flatMap((byVnode) => [...byVnode.keys()]);
          return call.send(node, 'scan', vnodes, { op: 'buckets', span: rest, shares: own, now });
        }),
      );
      if (!isSound() || !replies.every((reply) => reply.ok)) break;
      const pages = replies.map(({ body }) => body);
      for (const bucket of pages.flatMap(({ buckets }) => buckets)) names.add(splitBucketId(bucket).name);
      await call.secureExpiry(Math.max(...pages.map(({ expiredAt }) => expiredAt)));
      unread = unread.flatMap(([node], at) => (pages[at]!.rest ? [[node, pages[at]!.rest] as const] : []));
      if (unread.length === 0) return [...names].sort();
      // Another cover would take over from the start of the first bucket that some node has not finished.
      const gte = bucketOf(unread.map(([, rest]) => rest.gte).sort()[0]!);
      span = { gte, lt: span.lt };
      call.noteProgress();
    }
  }
}

async function coverType(call: RequestContext, planner: Planner, type: ByteString): Promise<Cover> {
  const { catalog, sequencer, settings } = call.control;
  const { consistency } = settings;
  let [plannedAt, moves] = [0, 0];
  const attempt = (usable: Usable, wary: boolean): Attempt<(readonly [ReplicationGroup, Assignment])[]> => {
    [plannedAt, moves] = [sequencer.now, catalog.moves];
    const covers = catalog.groupsOf(type).map((group) => {
      const { plan, blocked } = planner.plan(
        call,
        { group, partitions: undefined, consistency, offset: 0 },
        usable,
        wary,
      );
      return { plan: plan.map((assignment) => [group, assignment] as const), blocked };
    });
    return { plan: covers.flatMap((cover) => cover.plan), blocked: covers.flatMap((cover) => cover.blocked) };
  };
  const { plan, blocked } = await reach(call, { attempt, awaitsRecovery: consistency === 'current', reserveMs: 0 });
  if (blocked.length > 0) throw unanswerable(call, blocked);
  const shares = new Map<NodeName, Map<number, Map<number, readonly number[]>>>();
  for (const [{ id }, { node, vnode, partitions }] of plan) {
    const byGroup = shares.get(node) ?? new Map<number, Map<number, readonly number[]>>();
    const byVnode = byGroup.get(id) ?? new Map<number, readonly number[]>();
    shares.set(node, byGroup.set(id, byVnode.set(vnode, [...(byVnode.get(vnode) ?? []), ...partitions])));
  }
  const isSound = (): boolean =>
    catalog.moves === moves && plan.every(([group, assignment]) => hasKept(group, assignment, plannedAt));
  return { shares, isSound };
}
