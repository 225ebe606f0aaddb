import type { ByteString } from '../bytes.js';
import type { Call, Usable } from '../control/call.js';
import type { Lane } from '../control/placement.js';
import { type Attempt, reach, unanswerable } from '../control/reach.js';
import { EVERY_KEY } from '../index/condition.js';
import { type BucketId, splitBucketId, typePrefix } from '../object/id.js';
import type { NodeName } from '../ring/ring.js';
import { plainSelection } from '../vnode/spec.js';
import { Harvest } from './harvest.js';
import { type Assignment, hasKept, type Planner } from './planner.js';
import { firstRows, openSource } from './source.js';

/** The names of a type's buckets that hold an object, in byte order. */
export async function listBuckets(call: Call, planner: Planner, type: ByteString): Promise<ByteString[]> {
  const names: ByteString[] = [];
  const { consistency } = call.control.settings;
  const inquiry = {
    call,
    planner,
    harvest: new Harvest(),
    consistency,
    offset: 0,
    allowPartial: false,
    now: call.control.now(),
  };
  // A node also reports the buckets of its stale copies, so each is checked with a query.
  for (const bucket of await candidates(call, planner, type)) {
    const source = openSource(inquiry, { selection: plainSelection(bucket, EVERY_KEY), isUnordered: true }, 'rows');
    if ((await firstRows(inquiry, source, 1)).length > 0) names.push(splitBucketId(bucket).name);
  }
  return names.sort();
}

async function candidates(call: Call, planner: Planner, type: ByteString): Promise<Set<BucketId>> {
  const { catalog, epochs, settings } = call.control;
  const { consistency } = settings;
  let plannedAt = 0;
  const attempt = (usable: Usable, wary: boolean): Attempt<(readonly [Lane, Assignment])[]> => {
    plannedAt = epochs.now;
    const covers = catalog.lanesOf(type).map((lane) => {
      const { plan, blocked } = planner.plan(
        call,
        { lane, partitions: undefined, consistency, offset: 0 },
        usable,
        wary,
      );
      return { plan: plan.map((assignment) => [lane, assignment] as const), blocked };
    });
    return { plan: covers.flatMap((cover) => cover.plan), blocked: covers.flatMap((cover) => cover.blocked) };
  };
  for (;;) {
    const { plan, blocked } = await reach(call, { attempt, awaitsRecovery: consistency === 'current', reserveMs: 0 });
    if (blocked.length > 0) throw unanswerable(call, blocked);
    if (call.leftMs <= 0) throw call.timeout('the nodes did not list their buckets');
    const byNode = new Map<NodeName, number[]>();
    for (const [, { node, vnode }] of plan) byNode.set(node, [...(byNode.get(node) ?? []), vnode]);
    const request = { op: 'buckets', prefix: typePrefix(type) } as const;
    const replies = await Promise.all(Array.from(byNode, ([node, vnodes]) => call.send(node, 'scan', vnodes, request)));
    const lanes = catalog.lanesOf(type);
    const isSound =
      lanes.every((lane) => plan.some(([planned]) => planned === lane)) &&
      plan.every(([lane, assignment]) => hasKept(lane, assignment, plannedAt));
    if (isSound && replies.every((reply) => reply.ok)) return new Set(replies.flatMap(({ body }) => body));
  }
}
