import { RequestContext } from '../rpc/request.js';
import type { Control } from '../metadata/store.js';
import type { Copy, Shard } from '../metadata/shard.js';
import { RingdexError } from '../util/errors.js';
import type { Span } from '../util/span.js';
import { mendObject } from '../kv/read-repair.js';
import { bucketOf, type ObjectId } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import { AUDITED_SPANS, type Audited } from '../vnode/audit.js';
import { DAMAGED, type Digest } from '../vnode/digest.js';
import { EVERY_ID } from '../vnode/fold.js';
import { ask, RetryableError } from '../rpc/background.js';

/** What one step of a pass did. */
export interface Finding {
  readonly read: number;
  readonly objectsRepaired?: number;
  readonly entriesRepaired?: number;
  /** Partitions with a record that is damaged on every current copy. */
  readonly beyondRepair?: readonly number[];
  /** Why the step could not be done. */
  readonly setback?: string;
}

const RANGE_COUNT = 512;
const TRIES = 3;

/** One pass of anti-entropy over the running nodes, in small steps, so that the caller sets the pace. */
export async function* repairPass(control: Control): AsyncGenerator<Finding, void> {
  // Objects go first: an entry is right if it agrees with its object.
  for (const shard of control.placement.shards()) {
    yield* walk(EVERY_ID, (span) => compareRange(control, shard, span));
  }
  for (const node of control.members.keys()) {
    for (const whole of AUDITED_SPANS) yield* walk(whole, (span) => auditRange(control, node, span));
  }
}

type Stepped = Finding & { readonly rest: Span | undefined };

async function* walk(whole: Span, step: (span: Span) => Promise<Stepped>): AsyncGenerator<Finding, void> {
  let tries = 0;
  for (let span: Span | undefined = whole; span; ) {
    try {
      const stepped: Stepped = await step(span);
      [span, tries] = [stepped.rest, 0];
      yield stepped;
    } catch (error) {
      if (!(error instanceof RetryableError || error instanceof RingdexError)) throw error;
      if (++tries === TRIES) return yield { read: 0, setback: error.message };
      yield { read: 0 };
    }
  }
}

async function auditRange(control: Control, node: NodeName, span: Span): Promise<Stepped> {
  if (!control.detector.isRunning(node)) return { read: 0, rest: undefined };
  const request = { op: 'audit', span, ringSize: control.placement.ringSize } as const;
  const { count, repaired, rest }: Audited = await ask(control, node, { node }, 'repair', request);
  return { read: count, entriesRepaired: repaired, rest };
}

/** Compares the current copies over the next range of the first one's objects. Equal copies send only a hash. */
async function compareRange(control: Control, shard: Shard, span: Span): Promise<Stepped> {
  const { groupId, partition } = shard;
  const [first, ...others] = shard.current.filter(({ node }) => control.detector.isRunning(node));
  if (!first || !control.placement.has(shard)) return { read: 0, rest: undefined };
  const now = control.now();
  const digestOf = (copy: Copy, range: Span, list: boolean, countMax = 2 * RANGE_COUNT): Promise<Digest> => {
    const step = { slot: { vnode: copy.vnode, partition }, span: range, countMax };
    return ask(control, first.node, copy, 'repair', { op: 'digest', groupId, step, list, now });
  };
  const lead = await digestOf(first, span, false, RANGE_COUNT);
  const range = { gte: span.gte, lt: lead.rest?.gte ?? span.lt };
  const digests = await Promise.all(others.map((copy) => digestOf(copy, range, false)));
  const stepped = { read: lead.count, rest: lead.rest };
  if (!lead.hasDamage && digests.every(({ hash, rest }) => hash === lead.hash && !rest)) return stepped;

  const lists: Map<ObjectId, SeqNo>[] = [];
  // A copy with far more objects than the first ends the range early, which keeps the lists short.
  for (const copy of [first, ...others]) {
    const { listed, rest } = await digestOf(copy, { ...range }, true);
    lists.push(new Map(listed));
    if (rest) range.lt = rest.gte;
  }
  const rest = range.lt === span.lt ? undefined : { gte: range.lt, lt: span.lt };
  return { ...stepped, rest, ...(await mendAll(control, partition, disputed(lists, range))) };
}

function disputed(lists: readonly Map<ObjectId, SeqNo>[], range: Span): ObjectId[] {
  const ids = new Set(lists.flatMap((list) => [...list.keys()]));
  return [...ids].filter(
    (id) => id < range.lt && lists.some((list) => list.get(id) === DAMAGED || list.get(id) !== lists[0]!.get(id)),
  );
}

async function mendAll(control: Control, partition: number, ids: readonly ObjectId[]): Promise<Omit<Finding, 'read'>> {
  let objectsRepaired = 0;
  const beyondRepair: number[] = [];
  for (const id of ids) {
    const bucket = bucketOf(id);
    const address = { bucket, key: id.slice(bucket.length), id, partition };
    const mended = await mendObject(new RequestContext(control, { isOptional: true }), address);
    if (mended.failure) throw new RetryableError(mended.failure);
    objectsRepaired += mended.copies;
    if (mended.isBeyondRepair) beyondRepair.push(partition);
  }
  return { objectsRepaired, beyondRepair };
}
