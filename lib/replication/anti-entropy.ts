import type { ReadRepair } from '../kv/read-repair.js';
import type { Member } from '../metadata/format.js';
import type { Placement } from '../metadata/placement.js';
import type { Copy, Shard } from '../metadata/shard.js';
import type { ClusterTime } from '../metadata/time.js';
import { bucketOf, type ObjectId } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import { type Audited, DAMAGED, type Digest } from '../protocol/messages.js';
import type { NodeName } from '../ring/ring.js';
import { type BackgroundRpc, RetryableError } from '../rpc/network.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { RequestContext, Requests } from '../rpc/request.js';
import type { Events, RepairResult } from '../runtime/telemetry.js';
import { EVERYTHING, type Span } from '../util/bytes.js';
import { listed, RingdexError } from '../util/errors.js';
import type { Shutdown } from '../util/signal.js';
import { AUDITED_SPANS } from '../vnode/audit.js';

/** The background pass stops for the tick after this many steps, or records read. */
const TICK_STEPS_MAX = 16;
const TICK_READ_MAX = 1024;
const TICKS_BEFORE_FIRST = 5;
const TICKS_BETWEEN = 30;

/** Finds and repairs differences that nothing else knows of, such as damage on disk. It runs on request, and slowly always. */
export class AntiEntropy {
  #pass: AsyncGenerator<Finding, void> | undefined;
  #ticksToWait = TICKS_BEFORE_FIRST;
  #work: Promise<void> | undefined;

  constructor(
    private readonly passDeps: RepairPassDeps,
    private readonly events: Events,
    private readonly shutdown: Shutdown,
  ) {}

  /** Runs a full pass now. */
  async repairAll(request: RequestContext): Promise<RepairResult> {
    const result = { objectsRepaired: 0, entriesRepaired: 0 };
    const beyondRepair = new Set<number>();
    for (const pass = repairPass(this.passDeps); ; request.noteProgress()) {
      const { done, value: finding } = await request.race(pass.next(), 'the repair did not finish');
      request.checkOpen('the cluster was closed during the repair');
      if (done) break;
      if (finding.failure)
        throw new RingdexError('COVERAGE_INCOMPLETE', `the repair could not check every replica: ${finding.failure}`);
      result.objectsRepaired += finding.objectsRepaired ?? 0;
      result.entriesRepaired += finding.entriesRepaired ?? 0;
      for (const partition of finding.beyondRepair ?? []) beyondRepair.add(partition);
      this.#announce(finding);
    }
    if (beyondRepair.size === 0) return result;
    const partitions = [...beyondRepair].sort((a, b) => a - b);
    const message = `partitions ${listed(partitions)} hold objects that are damaged on every replica: put or delete those again`;
    throw new RingdexError('CORRUPT', message, { partitions });
  }

  /** Takes the background pass a little further. */
  tick(): void {
    if (this.#work || this.#ticksToWait-- > 0) return;
    this.#work = this.#advance().finally(() => (this.#work = undefined));
  }

  async idle(): Promise<void> {
    await this.#work;
  }

  async #advance(): Promise<void> {
    this.#pass ??= repairPass(this.passDeps);
    for (let steps = 0, read = 0; steps < TICK_STEPS_MAX && read < TICK_READ_MAX && !this.shutdown.hasBegun; steps++) {
      const { done, value: finding } = await this.#pass.next();
      if (done) {
        this.#pass = undefined;
        this.#ticksToWait = TICKS_BETWEEN;
        return;
      }
      read += finding.read;
      this.#announce(finding);
    }
  }

  #announce({ objectsRepaired = 0, entriesRepaired = 0 }: Finding): void {
    if (objectsRepaired + entriesRepaired > 0) this.events.emit('repair', { objectsRepaired, entriesRepaired });
  }
}

/** What one step of a pass did. */
export interface Finding {
  readonly read: number;
  readonly objectsRepaired?: number;
  readonly entriesRepaired?: number;
  /** Partitions with a record that is damaged on every current copy. */
  readonly beyondRepair?: readonly number[];
  /** Why the step could not be done. */
  readonly failure?: string;
}

const RANGE_COUNT = 512;
const TRIES = 3;

type Stepped = Finding & { readonly rest: Span | undefined };

export interface RepairPassDeps {
  readonly requests: Requests;
  readonly placement: Placement;
  readonly members: ReadonlyMap<NodeName, Member>;
  readonly time: ClusterTime;
  readonly detector: FailureDetector;
  readonly rpc: BackgroundRpc;
  readonly readRepair: ReadRepair;
}

/** One pass of anti-entropy over the running nodes, in small steps, so that the caller sets the pace. */
export async function* repairPass(deps: RepairPassDeps): AsyncGenerator<Finding, void> {
  const { members, placement } = deps;
  // Objects go first, because an entry is right if it agrees with its object.
  for (const shard of placement.shards()) yield* walk(EVERYTHING, (span) => compareRange(deps, shard, span));
  for (const node of members.keys()) {
    for (const all of AUDITED_SPANS) yield* walk(all, (span) => auditRange(deps, node, span));
  }
}

/** Steps through a span. A step that fails is tried again a few times. */
async function* walk(all: Span, step: (span: Span) => Promise<Stepped>): AsyncGenerator<Finding, void> {
  let tries = 0;
  for (let span: Span | undefined = all; span; ) {
    try {
      const stepped: Stepped = await step(span);
      [span, tries] = [stepped.rest, 0];
      yield stepped;
    } catch (error) {
      if (!(error instanceof RetryableError || error instanceof RingdexError)) throw error;
      if (++tries === TRIES) return yield { read: 0, failure: error.message };
      yield { read: 0 };
    }
  }
}

/** Has a node check its next index entries against its objects, both ways. */
async function auditRange({ detector, placement, rpc }: RepairPassDeps, node: NodeName, span: Span): Promise<Stepped> {
  if (!detector.isRunning(node)) return { read: 0, rest: undefined };
  const audit = { op: 'audit', span, ringSize: placement.ringSize } as const;
  const { count, repaired, rest }: Audited = await rpc.send(node, { node }, 'repair', audit);
  return { read: count, entriesRepaired: repaired, rest };
}

/** Compares the current copies over the next range of the first one's objects. Equal copies send only a hash. */
async function compareRange(deps: RepairPassDeps, shard: Shard, span: Span): Promise<Stepped> {
  const { detector, placement, rpc, time } = deps;
  const { groupId, partition } = shard;
  const [first, ...others] = shard.current.filter(({ node }) => detector.isRunning(node));
  if (!first || !placement.has(shard)) return { read: 0, rest: undefined };
  const now = time.now();
  const digestOf = (copy: Copy, range: Span, list: boolean, countMax = 2 * RANGE_COUNT): Promise<Digest> => {
    const step = { slot: { vnode: copy.vnode, partition }, span: range, countMax };
    return rpc.send(first.node, copy, 'repair', { op: 'digest', groupId, step, list, now });
  };
  const lead = await digestOf(first, span, false, RANGE_COUNT);
  const range = { gte: span.gte, lt: lead.rest?.gte ?? span.lt };
  const digests = await Promise.all(others.map((copy) => digestOf(copy, range, false)));
  const stepped = { read: lead.count, rest: lead.rest };
  if (!lead.hasDamage && digests.every(({ hash, rest }) => hash === lead.hash && !rest)) return stepped;

  const lists: Map<ObjectId, SeqNo>[] = [];
  // A copy with far more objects than the first ends the range early, which keeps the lists short.
  for (const copy of [first, ...others]) {
    const { listed: pairs, rest } = await digestOf(copy, { ...range }, true);
    lists.push(new Map(pairs));
    if (rest) range.lt = rest.gte;
  }
  const rest = range.lt === span.lt ? undefined : { gte: range.lt, lt: span.lt };
  return { ...stepped, rest, ...(await repairEach(deps, partition, disputed(lists, range))) };
}

function disputed(lists: readonly Map<ObjectId, SeqNo>[], range: Span): ObjectId[] {
  const ids = new Set(lists.flatMap((list) => [...list.keys()]));
  return [...ids].filter(
    (id) => id < range.lt && lists.some((list) => list.get(id) === DAMAGED || list.get(id) !== lists[0]!.get(id)),
  );
}

async function repairEach(
  { readRepair, requests }: RepairPassDeps,
  partition: number,
  ids: readonly ObjectId[],
): Promise<Omit<Finding, 'read'>> {
  let objectsRepaired = 0;
  const beyondRepair: number[] = [];
  for (const id of ids) {
    const bucket = bucketOf(id);
    const address = { bucket, key: id.slice(bucket.length), id, partition };
    const repaired = await readRepair.repair(requests.begin({ isOptional: true }), address);
    if (repaired.failure) throw new RetryableError(repaired.failure);
    objectsRepaired += repaired.copies;
    if (repaired.isBeyondRepair) beyondRepair.push(partition);
  }
  return { objectsRepaired, beyondRepair };
}
