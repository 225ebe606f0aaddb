import type { Member } from '../metadata/format.js';
import { partitionsOf, type Placement } from '../metadata/placement.js';
import type { Copy, Shard } from '../metadata/shard.js';
import type { AntiEntropy } from '../replication/anti-entropy.js';
import { isRetired } from '../replication/plan.js';
import type { Replicator } from '../replication/replicator.js';
import type { NodeName } from '../ring/ring.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { Network } from '../rpc/network.js';
import type { RequestContext, Requests, RequestSettings } from '../rpc/request.js';
import type { RepairResult } from '../runtime/telemetry.js';
import type { Finisher } from '../transactions/finisher.js';
import { listed, RingdexError } from '../util/errors.js';
import type { FailedStores } from './failed-stores.js';
import type { CallGate } from './gate.js';
import type { Maintenance } from './maintenance.js';
import type { Supervisor } from './supervisor.js';

/** Carries out `settle()` and `repair()`. Each hurries the background work, waits for it, and says why if it cannot end. */
export class Settler {
  constructor(
    private readonly requests: Requests,
    private readonly gate: Pick<CallGate, 'turnsEnded'>,
    private readonly placement: Placement,
    private readonly members: ReadonlyMap<NodeName, Member>,
    private readonly detector: FailureDetector,
    private readonly network: Pick<Network, 'attemptMs' | 'probeAll'>,
    private readonly replicator: Replicator,
    private readonly antiEntropy: AntiEntropy,
    private readonly supervisor: Supervisor,
    private readonly failedStores: FailedStores,
    private readonly maintenance: Maintenance,
    private readonly finisher: Pick<Finisher, 'failure' | 'hurry'>,
  ) {}

  async settle(options: RequestSettings): Promise<void> {
    const request = this.requests.begin(options);
    await request.race(this.gate.turnsEnded(), 'an earlier change did not finish');
    const wait = (work: Promise<void>): Promise<void> => request.race(work, 'the cluster did not settle');
    do {
      // A node whose store is being replaced only looks stopped.
      do {
        await wait(this.supervisor.idle());
        await this.#awaitReplication(request);
      } while (!this.supervisor.isIdle);
      this.#checkNothingLost();
      this.#checkNothingStuck();
      await wait(this.finisher.hurry());
      if (this.finisher.failure) throw new RingdexError('QUORUM_UNMET', this.finisher.failure);
      this.supervisor.reviewDamaged();
      await wait(this.maintenance.run(false));
      // Maintenance may have come upon a damaged store.
      await wait(this.supervisor.idle());
    } while (!this.replicator.isIdle);
  }

  async repair(options: RequestSettings): Promise<RepairResult> {
    const request = this.requests.begin(options);
    const prepare = async (): Promise<void> => {
      await this.maintenance.run(false);
      // LevelDB's tables are verified first, since reading a damaged one could abort the process.
      await Promise.all(this.supervisor.nodes.map((node) => node.scrubAll()));
      await this.supervisor.idle();
    };
    await request.race(prepare(), 'the repair did not begin');
    const result = await this.antiEntropy.repairAll(request);
    this.failedStores.noteRepaired(this.detector.coordinators);
    this.#checkNothingLost();
    return result;
  }

  /** Waits until the replicator has done all that it can. */
  async #awaitReplication(request: RequestContext): Promise<void> {
    const progress = (): number => this.replicator.progress + this.placement.changes;
    this.network.probeAll();
    this.replicator.considerAll();
    for (let seen = progress(); ; ) {
      await request.awaitChange(Math.min(request.leftMs, this.network.attemptMs));
      request.checkAborted();
      request.checkOpen('the cluster was closed before it settled');
      const suspected = new Set(Array.from(this.detector.suspicions(), ({ to }) => to));
      const isCutOff = (shard: Shard): boolean => shard.copies.some(({ node }) => suspected.has(node));
      if (this.replicator.isIdle && ![...this.placement.degraded].some(isCutOff)) break;
      if (progress() !== seen) request.noteProgress();
      seen = progress();
      if (request.leftMs > 0) continue;
      request.lastFailure =
        suspected.size > 0 ? `${[...suspected].sort().join(', ')} cannot be reached` : this.replicator.lastFailure;
      const partitions = partitionsOf(this.placement.degraded);
      throw request.timeout(`transfers and catch-up for partitions ${listed(partitions)} did not finish`, partitions);
    }
  }

  #checkNothingLost(): void {
    const { lostPartitions: partitions } = this.failedStores;
    if (partitions.length === 0) return;
    const message = `partitions ${listed(partitions)} cannot be made whole: every store that held some of their writes is lost`;
    throw new RingdexError('COVERAGE_INCOMPLETE', message, { partitions });
  }

  /** Throws if an idle replicator has left more undone than the catching up of stopped nodes. */
  #checkNothingStuck(): void {
    const isRunning = ({ node }: Copy): boolean => this.detector.isRunning(node);
    const isStuck = (shard: Shard): boolean =>
      shard.primaries.some((copy) => !copy.complete || (isRunning(copy) && !shard.current.includes(copy))) ||
      shard.copies.some((copy) => this.members.get(copy.node)?.leaving && !isRetired(shard, copy));
    const stuck = [...this.placement.degraded].filter(isStuck);
    if (stuck.length === 0) return;
    const partitions = partitionsOf(stuck);
    const stopped = stuck.flatMap(({ copies }) => copies.filter((copy) => !isRunning(copy)).map(({ node }) => node));
    const cause = `they are waiting for stopped nodes: ${[...new Set(stopped)].sort().join(', ')}`;
    const message = `partitions ${listed(partitions)} cannot settle: ${cause}`;
    throw new RingdexError('COVERAGE_INCOMPLETE', message, { partitions });
  }
}
