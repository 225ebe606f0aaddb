import type { BucketId } from '../object/address.js';
import type { NodeName } from '../ring/ring.js';
import { Catalog } from './catalog.js';
import type { Departed, JobState, Member, MetadataState, TimeState, Transacting, Versioned } from './format.js';
import { Placement, type Revisions } from './placement.js';
import { Sequencer } from './sequencer.js';

/** What a cluster must remember besides its objects: its members, ring, in-sync sets, buckets and jobs. */
export class Metadata {
  readonly members: Map<NodeName, Member>;
  readonly departed: Map<NodeName, Departed>;
  readonly jobs: Map<number, JobState>;
  readonly transacting: Map<BucketId, Transacting>;
  readonly placement: Placement;
  readonly catalog: Catalog;
  lossesAccepted: number;
  /** The jobs that have ended, but that a crash would still bring back because their end has yet to be saved. */
  readonly #endingJobs = new Set<number>();

  /** It takes over the objects in `state`. */
  constructor(state: MetadataState, sequencer: Sequencer, revisions: Revisions, base?: Catalog) {
    this.members = new Map(state.members.map((member) => [member.name, member]));
    this.departed = new Map(state.departed?.map((node) => [node.name, node]));
    this.jobs = new Map(state.jobs.map((job) => [job.id, job]));
    this.transacting = new Map(state.transacting?.map((one) => [one.home, one]));
    this.lossesAccepted = state.lossesAccepted ?? 0;
    this.placement = new Placement(state, sequencer, revisions);
    this.catalog = new Catalog(state, this.placement, base);
  }

  /** A copy that can be changed with no effect on the cluster. With `base`, its types and buckets are a draft of that one's. */
  static draftOf(state: MetadataState, base?: Metadata): Metadata {
    const copy = JSON.parse(JSON.stringify(state)) as MetadataState;
    return new Metadata(copy, new Sequencer(state.stampFloor, state.owners.length), { touch: () => 0 }, base?.catalog);
  }

  /** Whether some write that failed may be on only some of its replicas. */
  get hasDoubts(): boolean {
    return [...this.placement.degraded].some((shard) => shard.lastDoubtAt > 0);
  }

  /** Whether a job is running, or would run again after a crash. */
  isJobLive(id: number): boolean {
    return this.jobs.has(id) || this.#endingJobs.has(id);
  }

  /** Takes a job out of what is saved, and returns whether it was there. Call `forgetJob` after the next save. */
  endJob(id: number): boolean {
    this.#endingJobs.add(id);
    return this.jobs.delete(id);
  }

  forgetJob(id: number): void {
    this.#endingJobs.delete(id);
  }

  /** The unfinished job that builds or drops an index. */
  jobOn(bucket: BucketId, field: string): JobState | undefined {
    return [...this.jobs.values()].find((job) => job.bucket === bucket && job.order === field);
  }

  /** Takes a member's store out of every in-sync set. The member gets a new one when it next starts. */
  forfeitStore(name: NodeName): void {
    this.placement.loseStore(name);
    Object.assign(this.members.get(name)!, { storeId: null, batches: 0, syncedBatches: 0 });
  }

  /** Forgets a member that owns no vnode. A store that it has in the cluster's directory is remembered until it has gone. */
  dropMember(name: NodeName, isSpent: boolean): void {
    if (!this.members.get(name)!.hasOwnDir) this.departed.set(name, { name, isSpent });
    this.placement.dropNode(name);
    this.members.delete(name);
  }

  /** It shares objects with the live metadata, so encode or copy it before waiting. */
  snapshot(
    withBuckets = true,
  ): Omit<MetadataState, keyof Versioned | keyof TimeState | 'clusterId' | 'foreignSeqNos' | 'clean' | 'stampFloor'> {
    const { placement } = this;
    return {
      ringVersion: placement.ringVersion,
      owners: placement.owners,
      members: [...this.members.values()],
      departed: this.departed.size > 0 ? [...this.departed.values()] : undefined,
      ...this.catalog.snapshot(withBuckets),
      lanes: placement.snapshot(),
      jobs: [...this.jobs.values()],
      transacting: this.transacting.size > 0 ? [...this.transacting.values()] : undefined,
      lossesAccepted: this.lossesAccepted || undefined,
    };
  }
}
