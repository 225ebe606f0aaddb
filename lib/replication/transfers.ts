import type { Placement } from '../metadata/placement.js';
import type { Copy, Shard } from '../metadata/shard.js';
import type { FoldStep } from '../protocol/messages.js';
import type { NodeName, Replica } from '../ring/ring.js';
import type { BackgroundRpc } from '../rpc/network.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { Events, Transfer } from '../runtime/telemetry.js';
import { reasonsOf } from '../util/mutex.js';
import { EVERYTHING, type Span } from '../util/bytes.js';
import type { Pacer } from './pacer.js';
import type { Step } from './plan.js';

/** One shard's share of a transfer. The total is counted once, so that progress never goes backwards. */
interface Part {
  done: number;
  total: number;
}

interface Tracked {
  readonly from: NodeName;
  readonly to: Replica;
  readonly parts: Map<Shard, Part>;
  counting: Promise<void> | undefined;
  lastDone: number | undefined;
}

export interface TransferProgress {
  advance(objects: number): void;
  finish(): void;
}

const COUNT_STEP = 1024;

function nameOf({ vnode, node }: Replica): string {
  return `${vnode} ${node}`;
}

function isBehind(shard: Shard, replica: Replica): boolean {
  const copy = shard.find(replica);
  return copy !== undefined && shard.primaries.includes(copy) && !shard.current.includes(copy);
}

/** Reports progress to users. Replication works by partition, and they see it as transfers to vnodes. */
export class Transfers {
  readonly #tracked = new Map<string, Tracked>();

  constructor(
    private readonly placement: Pick<Placement, 'degraded'>,
    private readonly detector: FailureDetector,
    private readonly rpc: BackgroundRpc,
    private readonly pacer: Pacer,
    private readonly events: Events,
  ) {}

  /** Those under way, and the handoffs and rebuilds that wait their turn. A total is 0 until it has been counted. */
  list(): Transfer[] {
    this.prune();
    const transfers = new Map(Array.from(this.#tracked, ([key, tracked]) => [key, describe(tracked)]));
    for (const shard of this.placement.degraded) {
      for (const to of shard.primaries) {
        const from = sourceFor(shard, to);
        if (to.complete || !from || transfers.has(nameOf(to))) continue;
        transfers.set(nameOf(to), { vnode: to.vnode, from: from.node, to: to.node, done: 0, total: 0 });
      }
    }
    return [...transfers.values()].sort((a, b) => a.vnode - b.vnode);
  }

  /** Call before a step of copying. */
  async begin(shard: Shard, { from, to }: Step): Promise<TransferProgress> {
    // A copy that is gathering from fallbacks may have a read waiting for it, so nothing is counted first.
    if (!isBehind(shard, to) || !shard.current.includes(from)) return { advance: () => {}, finish: () => {} };
    this.prune();
    const key = nameOf(to);
    const tracked = this.#tracked.get(key) ?? {
      from: from.node,
      to,
      parts: new Map(),
      counting: undefined,
      lastDone: undefined,
    };
    this.#tracked.set(key, tracked);
    while (!tracked.parts.has(shard)) {
      await (tracked.counting ??= this.#count(tracked, shard, from).finally(() => {
        tracked.counting = undefined;
      }));
    }
    const part: Part = tracked.parts.get(shard);
    const isMove = !to.complete;
    const advance = (count: number): void => {
      part.done = Math.min(part.total, part.done + count);
      const event = describe(tracked);
      // A vnode that moves is announced even if it is empty.
      const isNews =
        event.done !== (tracked.lastDone ?? 0) || (isMove && event.total === 0 && tracked.lastDone === undefined);
      if (!isNews) return;
      tracked.lastDone = event.done;
      this.events.emit('transfer', event);
    };
    return { advance, finish: () => advance(part.total) };
  }

  /** Counts what the vnode lacks of `first`, and of its other shards whose source is at hand. */
  async #count({ to, parts }: Tracked, first: Shard, firstSource: Copy): Promise<void> {
    const shards = [...this.placement.degraded].filter((shard) => !parts.has(shard) && isBehind(shard, to));
    const counts = [...new Set([first, ...shards])].map(async (shard): Promise<[Shard, Part][]> => {
      const from = shard === first ? firstSource : sourceFor(shard, to, (node) => this.detector.reaches(node, node));
      if (!from) return [];
      const since = shard.find(to)?.complete ? shard.watermark : undefined;
      let total = 0;
      for (let span: Span | undefined = EVERYTHING; span; ) {
        const step: FoldStep = {
          slot: { vnode: from.vnode, partition: shard.partition },
          span,
          countMax: COUNT_STEP,
          since,
        };
        const counted = await this.rpc.send(from.node, from, 'handoff', { op: 'count', groupId: shard.groupId, step });
        total += counted.count;
        span = counted.rest;
        await this.pacer.rest(counted.count / 16);
      }
      return [[shard, { done: 0, total }]];
    });
    const results = await Promise.allSettled(counts);
    const [error] = reasonsOf(results);
    // Another shard's trouble is no reason to hold this one up. It is counted when its turn comes.
    if (results[0]!.status === 'rejected') throw error;
    for (const result of results) {
      if (result.status === 'fulfilled') for (const [shard, part] of result.value) parts.set(shard, part);
    }
  }

  /** Forgets the transfers that have ended. */
  prune(): void {
    const { degraded } = this.placement;
    for (const [key, { to, parts }] of this.#tracked) {
      const shards = parts.size > 0 ? parts.keys() : degraded;
      if (![...shards].some((shard) => degraded.has(shard) && isBehind(shard, to))) this.#tracked.delete(key);
    }
  }
}

function sourceFor(shard: Shard, to: Replica, isFit: (node: NodeName) => boolean = () => true): Copy | undefined {
  const sources = shard.current.filter(({ node }) => isFit(node));
  return sources.find(({ vnode }) => vnode === to.vnode) ?? sources[0];
}

function describe({ from, to, parts }: Tracked): Transfer {
  const sum = (name: keyof Part): number => [...parts.values()].reduce((total, part) => total + part[name], 0);
  return { vnode: to.vnode, from, to: to.node, done: sum('done'), total: sum('total') };
}
