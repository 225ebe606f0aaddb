import type { SeqNo } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import type { Runtime } from '../runtime/runtime.js';
import { DEFAULT_TYPE } from './catalog.js';
import { encodeState, type MetadataState, newMember, NO_TIME, type Opening, type Versioned } from './format.js';
import { descendsFrom, Lineage, type MetadataVersion } from './lineage.js';
import { Metadata } from './metadata.js';
import { DEFAULT_PROPS } from './props.js';
import { Saver } from './saver.js';
import type { Sequencer } from './sequencer.js';
import type { ClusterTime } from './time.js';

/** Each save reserves this many sequence numbers, so that none is used twice whenever the process dies. */
const SEQ_NOS_RESERVED = 2 ** 30;

/** The metadata of a new cluster. */
export function initialState(
  clusterId: string,
  { nodes, owners, nVal }: { nodes: readonly NodeName[]; owners: readonly NodeName[]; nVal: number },
): MetadataState {
  return {
    clusterId,
    version: 0,
    openings: [],
    clean: true,
    stampFloor: 2,
    ringVersion: 1,
    owners,
    members: nodes.map(newMember),
    types: [{ name: DEFAULT_TYPE, props: { ...DEFAULT_PROPS, nVal }, lane: 1 }],
    buckets: [],
    lanes: [{ id: 1, nVal, shards: [] }],
    jobs: [],
    ...NO_TIME,
  };
}

/** Keeps the metadata on disk: in the control file, and as a copy in the directory of each running node. */
export class MetadataStore extends Saver<Metadata> {
  readonly live: Metadata;
  readonly #runtime: Pick<Runtime, 'clock' | 'disk' | 'random'>;
  readonly #clusterId: string;
  readonly #lineage: Lineage;
  readonly #foreignSeqNos: MetadataState['foreignSeqNos'];
  /** The nodes that get a copy. A stopped node's directory is left alone, so that it can be moved or unmounted. */
  readonly #hosts = new Set<NodeName>();
  #lastHosts: NodeName[] = [];
  #seqNosSaved: SeqNo = 0;
  #isClosed = false;
  /** The nodes that did not take the latest copy, each with the cause. */
  hostFailures: ReadonlyMap<NodeName, string> = new Map();

  constructor(
    state: MetadataState,
    runtime: Runtime,
    private readonly sequencer: Sequencer,
    private readonly time: ClusterTime,
  ) {
    super({ live: () => this.live, draft: () => this.#draft(), write: (metadata) => this.#write(metadata) });
    this.#runtime = runtime;
    this.#clusterId = state.clusterId;
    this.#foreignSeqNos = state.foreignSeqNos;
    this.#lineage = new Lineage(state, this.#newOpening());
    this.live = new Metadata(state, sequencer, this);
  }

  /** The latest version that is known to be on disk. */
  get savedVersion(): Versioned {
    return this.#lineage.saved;
  }

  /** Whether the metadata must be saved before another sequence number is stored. */
  get isShortOfSeqNos(): boolean {
    return this.sequencer.next + SEQ_NOS_RESERVED / 2 > this.#seqNosSaved;
  }

  /** A node gets copies from when its store has been found sound until it stops. */
  setHost(node: NodeName, isHost: boolean): void {
    if (isHost) this.#hosts.add(node);
    else this.#hosts.delete(node);
  }

  /** Resolves once no crash can take the cluster's time back to before this one. Usually there is no need to wait. */
  secureTime(time: number): Promise<void> | undefined {
    if (this.time.isSecured(time)) return;
    this.time.extendLease();
    return this.save();
  }

  /** Makes the last save, once nothing is running. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.save();
  }

  /** The metadata that a crash at this moment would leave, for a backup. The cluster itself never saves this version. */
  fork(): MetadataState {
    this.touch();
    const state = this.#stateOf(this.live, true);
    const foreignSeqNos = [...(state.foreignSeqNos ?? []), [this.sequencer.next, state.stampFloor] as const];
    return structuredClone({ ...state, foreignSeqNos, ...this.#lineage.next() });
  }

  /** Whether a sequence number that was taken under this version of the metadata is in this cluster's own past. */
  hasPassed(version: MetadataVersion, seqNo: SeqNo): boolean {
    const isForeign = this.#foreignSeqNos?.some(([first, below]) => first <= seqNo && seqNo < below);
    return !isForeign && seqNo < this.sequencer.next && descendsFrom(this.savedVersion, version);
  }

  /** Gives a fork an opening of its own, so that a backup is never taken for an earlier state of this cluster. */
  branch(fork: Versioned): Versioned {
    return new Lineage(fork, this.#newOpening()).next();
  }

  /** The time in the id keeps two copies of a cluster apart even if they are opened with one seed. */
  #newOpening(): Omit<Opening, 'from'> {
    const { clock, random } = this.#runtime;
    return { id: clock.now().toString(36) + random.below(36 ** 4).toString(36), time: this.time.now() };
  }

  #draft(): Metadata {
    return Metadata.draftOf({ ...this.#stateOf(this.live, false), ...this.#lineage.saved }, this.live);
  }

  #stateOf(metadata: Metadata, withBuckets: boolean): Omit<MetadataState, keyof Versioned> {
    return {
      clusterId: this.#clusterId,
      foreignSeqNos: this.#foreignSeqNos,
      clean: this.#isClosed && !this.live.hasDoubts,
      stampFloor: this.sequencer.next + (this.#isClosed ? 0 : SEQ_NOS_RESERVED),
      ...metadata.snapshot(withBuckets),
      ...this.time.snapshot(this.#isClosed),
    };
  }

  async #write(metadata: Metadata): Promise<void> {
    const { catalog, members } = metadata;
    const { disk } = this.#runtime;
    const versioned = this.#lineage.next();
    const state = { ...versioned, ...this.#stateOf(metadata, false) };
    // While no node runs, as at a close, those that got the last copy get this one too.
    const hosts = this.#hosts.size > 0 ? [...this.#hosts] : this.#lastHosts;
    this.#lastHosts = hosts.filter((node) => members.get(node)?.storeId);
    this.hostFailures = await disk.writeMetadata(encodeState(state, catalog.encodedBuckets()), this.#lastHosts);
    this.#lineage.saved = versioned;
    this.time.noteSaved(state);
    this.#seqNosSaved = state.stampFloor;
  }
}
