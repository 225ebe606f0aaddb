import type { Checkpoint, StoreProgress } from '../node/checkpoint.js';
import type { BucketId } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { ControlPlane, FencingToken } from '../protocol/control-plane.js';
import type { NodeName } from '../ring/ring.js';
import { FailureDetector } from '../rpc/failure-detector.js';
import { Network } from '../rpc/network.js';
import type { Runtime } from '../runtime/runtime.js';
import { Events, newCounters } from '../runtime/telemetry.js';
import type { ByteString } from '../util/bytes.js';
import { KeyLocks, Semaphore } from '../util/semaphore.js';
import { Signal } from '../util/signal.js';
import type { Allowance } from '../vnode/index-cache.js';
import { indexPrefix } from '../vnode/keys.js';
import { type Catalog, DEFAULT_TYPE } from './catalog.js';
import { encodeState, type JobState, type Member, type MetadataState, newMember, NO_TIME } from './format.js';
import { MetadataHosts } from './hosts.js';
import { Lineage, versionOf } from './lineage.js';
import { Metadata } from './metadata.js';
import type { Placement } from './placement.js';
import { DEFAULT_PROPS } from './props.js';
import { Saver } from './saver.js';
import { Sequencer } from './sequencer.js';
import type { Shard } from './shard.js';
import { ClusterTime } from './time.js';
import type { Consistency } from './types.js';

/** The options that apply to one opening of a cluster. */
export interface Settings {
  readonly sync: boolean;
  readonly memoryBytes: number;
  readonly timeoutMs: number;
  readonly consistency: Consistency;
  readonly transferBatch: number;
  readonly antiEntropy: boolean;
}

/** Each save reserves this many stamps, so that none is used twice whenever the process dies. */
const SEQ_NOS_RESERVED = 2 ** 30;
/** More gets and writes than this wait their turn, so that a burst cannot make healthy nodes look silent. */
const REQUESTS_MAX = 512;
const SCANS_MAX = 32;
/** How the memory budget is split: the stores' caches and write buffers, the filters of terms, and resident indexes. */
const [STORES_SHARE, FILTERS_SHARE, RESIDENT_SHARE] = [0.4, 0.08, 0.52];
const STORE_BYTES_MAX = 2 ** 31;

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

/** The control plane: all that the cluster knows about itself. It lives in the process that opened the cluster. */
export class Control implements ControlPlane {
  readonly runtime: Runtime;
  readonly settings: Settings;
  readonly clusterId: string;
  /** Whether this opening creates the cluster. */
  readonly isNew: boolean;
  readonly metadata: Metadata;
  readonly lineage: Lineage;
  readonly metadataHosts = new MetadataHosts();
  readonly time: ClusterTime;
  readonly members: Map<NodeName, Member>;
  readonly jobs: Map<number, JobState>;
  readonly residentAllowance: Allowance;
  readonly saver: Saver<Metadata>;
  readonly sequencer: Sequencer;
  readonly placement: Placement;
  readonly catalog: Catalog;
  readonly network: Network;
  readonly detector = new FailureDetector();
  readonly events = new Events();
  readonly counters = newCounters();
  readonly locks = new KeyLocks();
  /** For the terms of unique indexes. They are taken after the key's lock. */
  readonly termLocks = new KeyLocks();
  /** Writes under way to objects that will expire at `dueAt` unless they succeed. */
  readonly renewals = new Set<{ readonly bucket: BucketId; readonly key: ByteString; readonly dueAt: number }>();
  /** Each is told of every write that fails after it was sent. */
  readonly failureWatchers = new Set<(bucket: BucketId, key: ByteString) => void>();
  /** Jobs that have ended, but that a crash would still bring back. */
  readonly endingJobs = new Set<number>();
  readonly requests = new Semaphore(REQUESTS_MAX);
  readonly scans = new Semaphore(SCANS_MAX);
  /** Notified when a shard or a node's health changes, and when the cluster starts to close. */
  readonly changes = new Signal();
  /** Notified only for the last of those. */
  readonly closure = new Signal();
  /** Shards that a request is waiting for. They are healed first. */
  readonly wanted = new Set<Shard>();
  closing = false;
  /** Whether some node's store says that it `isLarge`. */
  isLarge = false;
  /** When a client's request last began. */
  lastRequestAt = -Infinity;
  #closed = false;
  #stampFloor: SeqNo = 0;

  constructor(runtime: Runtime, settings: Settings, state: MetadataState) {
    this.runtime = runtime;
    this.settings = settings;
    this.clusterId = state.clusterId;
    this.isNew = state.members.every(({ storeId }) => storeId === null) && state.version === 0;
    this.lineage = new Lineage(state, this.newOpeningId());
    this.time = new ClusterTime(runtime.clock, state);
    this.residentAllowance = { freeBytes: settings.memoryBytes * RESIDENT_SHARE };
    this.saver = new Saver({
      live: (): Metadata => this.metadata,
      draft: (): Metadata =>
        Metadata.draftOf({ ...this.#stateOf(this.metadata, false), ...this.lineage.saved }, this.catalog),
      write: (metadata): Promise<void> => this.#write(metadata),
    });
    this.sequencer = new Sequencer(state.stampFloor, state.owners.length);
    this.metadata = new Metadata(state, this.sequencer, this.saver);
    this.members = this.metadata.members;
    this.jobs = this.metadata.jobs;
    this.placement = this.metadata.placement;
    this.catalog = this.metadata.catalog;
    this.network = new Network(runtime.transport, runtime.clock, this.detector, settings.timeoutMs);
  }

  shard(bucket: BucketId, partition: number): Shard {
    return this.catalog.settings(bucket).group.shards[partition]!;
  }

  /** Asks for a shard to be healed ahead of the others. */
  urge(shard: Shard): void {
    if (this.wanted.has(shard) || shard.isHealthy) return;
    this.wanted.add(shard);
    this.placement.onChange(shard);
  }

  /** Whether the control file must be saved before another stamp is stored. */
  get isShortOfSeqNos(): boolean {
    return this.sequencer.now + SEQ_NOS_RESERVED / 2 > this.#stampFloor;
  }

  storeBytes(): number {
    return Math.min(STORE_BYTES_MAX, (this.settings.memoryBytes * STORES_SHARE) / this.members.size);
  }

  bloomBytes(): number {
    return (this.storeBytes() * FILTERS_SHARE) / STORES_SHARE;
  }

  residentIndexes(): ByteString[] {
    return this.catalog.residents().map(([bucket, { field }]) => indexPrefix(bucket, field));
  }

  now(): number {
    return this.time.now();
  }

  secureTime(time: number): Promise<void> | undefined {
    if (this.time.isSecured(time)) return;
    this.time.extendLease();
    return this.saver.save();
  }

  checkpoint(): Checkpoint {
    const stores: StoreProgress[] = [];
    for (const { storeId, batches, syncedBatches } of this.members.values()) {
      if (storeId !== null) stores.push([storeId, batches, syncedBatches]);
    }
    const { opening, version } = versionOf(this.lineage.saved);
    return { opening, version, stores };
  }

  noteBatch(node: NodeName, storeId: string, batch: number, isSynced: boolean): void {
    const member = this.members.get(node);
    if (member?.storeId !== storeId) return;
    member.batches = batch;
    if (isSynced) member.syncedBatches = batch;
  }

  isOpen(fencingToken: FencingToken): boolean {
    return this.sequencer.isOpen(fencingToken);
  }

  watermark(bucket: BucketId, partition: number): SeqNo {
    return this.shard(bucket, partition).watermark;
  }

  isHealthy(partition: number): boolean {
    return [...this.placement.groups.values()].every((lane) => lane.shards[partition]!.isHealthy);
  }

  groupOf(bucket: BucketId): number {
    return this.catalog.settings(bucket).group.id;
  }

  /** The last save, once nothing is running. */
  async saveClosed(): Promise<void> {
    this.#closed = true;
    await this.saver.save();
  }

  /** The time keeps two copies of a cluster apart even if they are opened with one seed. */
  newOpeningId(): string {
    const { clock, random } = this.runtime;
    return clock.now().toString(36) + random.below(36 ** 4).toString(36);
  }

  /** The metadata that a crash at this moment would leave, for a backup. The cluster itself never saves this version. */
  forkState(): MetadataState {
    this.saver.touch();
    return structuredClone({ ...this.#stateOf(this.metadata, true), ...this.lineage.next() });
  }

  #stateOf(metadata: Metadata, withBuckets: boolean): Omit<MetadataState, 'version' | 'openings'> {
    return {
      clusterId: this.clusterId,
      clean: this.#closed && [...this.placement.degraded].every((shard) => shard.lastDoubtAt === 0),
      stampFloor: this.sequencer.now + (this.#closed ? 0 : SEQ_NOS_RESERVED),
      ...metadata.snapshot(withBuckets),
      ...this.time.snapshot(this.#closed),
    };
  }

  async #write(metadata: Metadata): Promise<void> {
    const versioned = this.lineage.next();
    const state = { ...versioned, ...this.#stateOf(metadata, false) };
    const bytes = encodeState(state, metadata.catalog.encodedBuckets());
    const hosts = this.metadataHosts.choose((node) => Boolean(metadata.members.get(node)?.storeId));
    this.metadataHosts.failures = await this.runtime.disk.writeMetadata(bytes, hosts);
    this.lineage.saved = versioned;
    this.time.noteSaved(state);
    this.#stampFloor = state.stampFloor;
  }
}
