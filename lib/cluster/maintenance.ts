import type { Catalog } from '../metadata/catalog.js';
import type { Member } from '../metadata/format.js';
import type { Placement } from '../metadata/placement.js';
import type { MetadataStore } from '../metadata/store.js';
import type { ClusterTime } from '../metadata/time.js';
import type { Planner } from '../query/planner.js';
import type { AntiEntropy } from '../replication/anti-entropy.js';
import type { NodeName } from '../ring/ring.js';
import type { Clock, Disk, Timer } from '../runtime/runtime.js';
import { ignoreFailure } from '../util/errors.js';
import { Mutex } from '../util/mutex.js';
import type { Shutdown } from '../util/signal.js';
import type { Membership } from './membership.js';
import type { Supervisor } from './supervisor.js';

const TICK_MS = 1000;

export interface MaintenanceDeps {
  readonly clock: Clock;
  readonly disk: Pick<Disk, 'isControlMissing'>;
  readonly shutdown: Shutdown;
  readonly members: ReadonlyMap<NodeName, Member>;
  readonly catalog: Pick<Catalog, 'mergeGroups'>;
  readonly placement: Placement;
  readonly metadataStore: MetadataStore;
  readonly time: ClusterTime;
  readonly planner: Pick<Planner, 'noteStoreSizes'>;
  readonly supervisor: Supervisor;
  readonly membership: Pick<Membership, 'dismissLeavers'>;
  /** Undefined if the cluster was opened without background anti-entropy. */
  readonly antiEntropy: AntiEntropy | undefined;
}

/** The upkeep that a cluster does every second: it dismisses nodes that have left, saves what is due, and reaps. */
export class Maintenance {
  readonly #runs = new Mutex();
  #timer: Timer | undefined;
  #batchesSeen = 0;

  constructor(private readonly deps: MaintenanceDeps) {}

  async start(): Promise<void> {
    await this.#weighStores();
    this.#scheduleTick();
  }

  /** Schedules no more, and resolves once the work under way has ended. */
  stop(): Promise<void> {
    this.#timer?.cancel();
    return this.#runs.idle();
  }

  /** Does the upkeep now. With `compact`, each node also compacts its store, whether or not that is due. */
  run(compact: boolean): Promise<void> {
    const { catalog, disk, membership, metadataStore, placement, shutdown, supervisor } = this.deps;
    return this.#runs.run(async () => {
      if (shutdown.hasBegun) return;
      await membership.dismissLeavers();
      catalog.mergeGroups();
      // A write that ended before an older one did not move its shard's watermark past itself.
      for (const shard of placement.shards()) placement.advance(shard);
      if (await disk.isControlMissing?.()) metadataStore.touch();
      await metadataStore.save(metadataStore.revision);
      await Promise.all(supervisor.nodes.map((node) => node.housekeep(compact)));
      await this.#weighStores();
    });
  }

  #scheduleTick(): void {
    const { antiEntropy, clock, metadataStore, shutdown, supervisor } = this.deps;
    const tick = async (): Promise<void> => {
      antiEntropy?.tick();
      for (const node of supervisor.nodes) node.scrubStep();
      if (this.#isSaveDue()) metadataStore.touch();
      supervisor.reviewDamaged();
      // If the control file cannot be written, the next tick tries again.
      await this.run(false).catch(ignoreFailure);
      this.#scheduleTick();
    };
    if (!shutdown.hasBegun) this.#timer = clock.after(TICK_MS, () => void tick(), false);
  }

  /** Whether something has changed that no write waits to have saved. */
  #isSaveDue(): boolean {
    const { members, metadataStore, placement, time } = this.deps;
    const batches = [...members.values()].reduce((sum, member) => sum + member.batches, 0);
    // Where a write goes to one node, no other store's checkpoint counts it, so the metadata keeps the count.
    const hasLoneWrites = (members.size === 1 || placement.nVals.includes(1)) && batches !== this.#batchesSeen;
    this.#batchesSeen = batches;
    return time.tick() || hasLoneWrites || metadataStore.hostFailures.size > 0;
  }

  async #weighStores(): Promise<void> {
    const { planner, supervisor } = this.deps;
    planner.noteStoreSizes((await Promise.all(supervisor.nodes.map((node) => node.isLarge()))).includes(true));
  }
}
