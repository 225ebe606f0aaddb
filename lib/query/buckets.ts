import { bucketOf, splitBucketId, typePrefix } from '../object/address.js';
import type { NodeName } from '../ring/ring.js';
import { type ByteString, type Span, startingWith } from '../util/bytes.js';
import type { QueryContext } from './context.js';
import type { Cover } from './planner.js';

/** For each node, the partitions that it answers for, by replication group and then by vnode. */
type Shares = Map<NodeName, Map<number, Map<number, readonly number[]>>>;

/** The names of a type's buckets that hold an object, in byte order. */
export async function listBuckets(
  { request, planner, consistency, now }: QueryContext,
  type: ByteString,
): Promise<ByteString[]> {
  const names = new Set<ByteString>();
  let span = startingWith(typePrefix(type));
  for (;;) {
    const { assignments, isSound } = await planner.coverType(request, type, consistency);
    const shares = sharesOf(assignments);
    let unread = Array.from(shares.keys(), (node): readonly [NodeName, Span] => [node, span]);
    for (;;) {
      request.checkAborted();
      request.checkOpen('the cluster was closed during the query');
      if (request.leftMs <= 0) throw request.timeout('the nodes did not list their buckets');
      const replies = await Promise.all(
        unread.map(([node, rest]) => {
          const own = shares.get(node)!;
          const vnodes = [...own.values()].flatMap((byVnode) => [...byVnode.keys()]);
          return request.send(node, 'scan', vnodes, { op: 'buckets', span: rest, shares: own, now });
        }),
      );
      if (!isSound() || !replies.every((reply) => reply.ok)) break;
      const pages = replies.map(({ body }) => body);
      for (const bucket of pages.flatMap(({ buckets }) => buckets)) names.add(splitBucketId(bucket).name);
      await request.secureExpiry(Math.max(...pages.map(({ expiredAt }) => expiredAt)));
      unread = unread.flatMap(([node], at) => (pages[at]!.rest ? [[node, pages[at]!.rest] as const] : []));
      if (unread.length === 0) return [...names].sort();
      // Another cover would take over from the start of the first bucket that some node has not finished.
      const gte = bucketOf(unread.map(([, rest]) => rest.gte).sort()[0]!);
      span = { gte, lt: span.lt };
      request.noteProgress();
    }
  }
}

function sharesOf(assignments: Cover['assignments']): Shares {
  const shares: Shares = new Map();
  for (const [{ id }, { node, vnode, partitions }] of assignments) {
    const byGroup = shares.get(node) ?? new Map<number, Map<number, readonly number[]>>();
    const byVnode = byGroup.get(id) ?? new Map<number, readonly number[]>();
    shares.set(node, byGroup.set(id, byVnode.set(vnode, [...(byVnode.get(vnode) ?? []), ...partitions])));
  }
  return shares;
}
