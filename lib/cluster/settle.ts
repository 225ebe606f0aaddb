import type { Member } from '../metadata/format.js';
import { partitionsOf, type Placement } from '../metadata/placement.js';
import type { Copy, Shard } from '../metadata/shard.js';
import type { AntiEntropy } from '../replication/anti-entropy.js';
import { isRetired } from '../replication/plan.js';
import type { Replicator } from '../replication/replicator.js';
import type { NodeName } from '../ring/ring.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { Network } from '../rpc/network.js';
import type { RequestContext } from '../rpc/request.js';
import type { RepairResult } from '../runtime/telemetry.js';
import { listed, RingdexError } from '../util/errors.js';
import type { FailedStores } from './failed-stores.js';
import type { Maintenance } from './maintenance.js';
import type { Supervisor } from './supervisor.js';

export interface SettlerDeps {
  readonly placement: Placement;
  readonly members: ReadonlyMap<NodeName, Member>;
  readonly detector: FailureDetector;
  readonly network: Pick<Network, 'attemptMs' | 'probeAll'>;
  readonly replicator: Replicator;
  readonly antiEntropy: AntiEntropy;
  readonly supervisor: Supervisor;
  readonly failedStores: FailedStores;
  readonly maintenance: Maintenance;
}

/** Carries out `settle()` and `repair()`. Each hurries the background work, waits for it, and says why if it cannot end. */
export class Settler {
  constructor(private readonly deps: SettlerDeps) {}

  async settle(request: RequestContext): Promise<void> {
    const { maintenance, replicator, supervisor } = this.deps;
    const wait = (work: Promise<void>): Promise<void> => request.race(work, 'the cluster did not settle');
    do {
      // A node whose store is being replaced only looks stopped.
      do {
        await wait(supervisor.idle());
        await this.#awaitReplication(request);
      } while (!supervisor.isIdle);
      this.#checkNothingLost();
      this.#checkNothingStuck();
      supervisor.reviewDamaged();
      await wait(maintenance.run(false));
      // Maintenance may have come upon a damaged store.
      await wait(supervisor.idle());
    } while (!replicator.isIdle);
  }

  async repair(request: RequestContext): Promise<RepairResult> {
    const { antiEntropy, detector, failedStores, maintenance, supervisor } = this.deps;
    const prepare = async (): Promise<void> => {
      await maintenance.run(false);
      // LevelDB's tables are verified first, since reading a damaged one could abort the process.
      await Promise.all(supervisor.nodes.map((node) => node.scrubAll()));
      await supervisor.idle();
    };
    await request.race(prepare(), 'the repair did not begin');
    const result = await antiEntropy.repairAll(request);
    failedStores.noteRepaired(detector.coordinators);
    this.#checkNothingLost();
    return result;
  }

  /** Waits until the replicator has done all that it can. */
  async #awaitReplication(request: RequestContext): Promise<void> {
    const { detector, network, placement, replicator } = this.deps;
    const progress = (): number => replicator.progress + placement.changes;
    network.probeAll();
    replicator.considerAll();
    for (let seen = progress(); ; ) {
      await request.awaitChange(Math.min(request.leftMs, network.attemptMs));
      request.checkAborted();
      request.checkOpen('the cluster was closed before it settled');
      const suspected = new Set(Array.from(detector.suspicions(), ({ to }) => to));
      const isCutOff = (shard: Shard): boolean => shard.copies.some(({ node }) => suspected.has(node));
      if (replicator.isIdle && ![...placement.degraded].some(isCutOff)) break;
      if (progress() !== seen) request.noteProgress();
      seen = progress();
      if (request.leftMs > 0) continue;
      request.lastFailure =
        suspected.size > 0 ? `${[...suspected].sort().join(', ')} cannot be reached` : replicator.lastFailure;
      const partitions = partitionsOf(placement.degraded);
      throw request.timeout(`transfers and catch-up for partitions ${listed(partitions)} did not finish`, partitions);
    }
  }

  #checkNothingLost(): void {
    const { lostPartitions: partitions } = this.deps.failedStores;
    if (partitions.length === 0) return;
    const message = `partitions ${listed(partitions)} cannot be made whole: every store that held some of their writes is lost`;
    throw new RingdexError('COVERAGE_INCOMPLETE', message, { partitions });
  }

  /** Throws if an idle replicator has left more undone than the catching up of stopped nodes. */
  #checkNothingStuck(): void {
    const { detector, members, placement } = this.deps;
    const isRunning = ({ node }: Copy): boolean => detector.isRunning(node);
    const isStuck = (shard: Shard): boolean =>
      shard.primaries.some((copy) => !copy.complete || (isRunning(copy) && !shard.current.includes(copy))) ||
      shard.copies.some((copy) => members.get(copy.node)?.leaving && !isRetired(shard, copy));
    const stuck = [...placement.degraded].filter(isStuck);
    if (stuck.length === 0) return;
    const partitions = partitionsOf(stuck);
    const stopped = stuck.flatMap(({ copies }) => copies.filter((copy) => !isRunning(copy)).map(({ node }) => node));
    const cause = `they are waiting for stopped nodes: ${[...new Set(stopped)].sort().join(', ')}`;
    const message = `partitions ${listed(partitions)} cannot settle: ${cause}`;
    throw new RingdexError('COVERAGE_INCOMPLETE', message, { partitions });
  }
}
