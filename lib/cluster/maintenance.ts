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

/** The upkeep that a cluster does every second: it dismisses nodes that have left, saves what is due, and reaps. */
export class Maintenance {
  readonly #runs = new Mutex();
  #timer: Timer | undefined;
  #batchesSeen = 0;

  constructor(
    private readonly clock: Clock,
    private readonly disk: Pick<Disk, 'isControlMissing'>,
    private readonly shutdown: Shutdown,
    private readonly members: ReadonlyMap<NodeName, Member>,
    private readonly catalog: Pick<Catalog, 'mergeGroups'>,
    private readonly placement: Placement,
    private readonly metadataStore: MetadataStore,
    private readonly time: ClusterTime,
    private readonly planner: Pick<Planner, 'noteStoreSizes'>,
    private readonly supervisor: Supervisor,
    private readonly membership: Pick<Membership, 'dismissLeavers'>,
    /** Undefined if the cluster was opened without background anti-entropy. */
    private readonly antiEntropy: AntiEntropy | undefined,
  ) {}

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
    return this.#runs.run(async () => {
      if (this.shutdown.hasBegun) return;
      await this.membership.dismissLeavers();
      this.catalog.mergeGroups();
      // A write that ended before an older one did not move its shard's watermark past itself.
      for (const shard of this.placement.shards()) this.placement.advance(shard);
      if (await this.disk.isControlMissing?.()) this.metadataStore.touch();
      await this.metadataStore.save(this.metadataStore.revision);
      await Promise.all(this.supervisor.nodes.map((node) => node.housekeep(compact)));
      await this.#weighStores();
    });
  }

  #scheduleTick(): void {
    const tick = async (): Promise<void> => {
      this.antiEntropy?.tick();
      for (const node of this.supervisor.nodes) node.scrubStep();
      if (this.#isSaveDue()) this.metadataStore.touch();
      this.supervisor.reviewDamaged();
      // If the control file cannot be written, the next tick tries again.
      await this.run(false).catch(ignoreFailure);
      this.#scheduleTick();
    };
    if (!this.shutdown.hasBegun) this.#timer = this.clock.after(TICK_MS, () => void tick(), false);
  }

  /** Whether something has changed that no write waits to have saved. */
  #isSaveDue(): boolean {
    const batches = [...this.members.values()].reduce((sum, member) => sum + member.batches, 0);
    // Where a write goes to one node, no other store's checkpoint counts it, so the metadata keeps the count.
    const hasLoneWrites =
      (this.members.size === 1 || this.placement.nVals.includes(1)) && batches !== this.#batchesSeen;
    this.#batchesSeen = batches;
    return this.time.tick() || hasLoneWrites || this.metadataStore.hostFailures.size > 0;
  }

  async #weighStores(): Promise<void> {
    this.planner.noteStoreSizes(
      (await Promise.all(this.supervisor.nodes.map((node) => node.checkIsLarge()))).includes(true),
    );
  }
}
