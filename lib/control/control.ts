import type { ByteString } from '../bytes.js';
import type { Authority, Epoch } from '../node/authority.js';
import type { BucketId } from '../object/id.js';
import type { Stamp } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import type { Runtime } from '../runtime/runtime.js';
import { indexPrefix } from '../vnode/keys.js';
import type { Allowance } from '../vnode/mirror.js';
import { Catalog, DEFAULT_TYPE } from './catalog.js';
import { newCounters } from './counters.js';
import { Epochs } from './epochs.js';
import { Events } from './events.js';
import { Health } from './health.js';
import { Network } from './network.js';
import type { Consistency } from './options.js';
import { Placement } from './placement.js';
import { DEFAULT_PROPS } from './props.js';
import { Saver } from './saver.js';
import type { Shard } from './shard.js';
import { Signal } from './signal.js';
import { type ControlState, encodeState, type JobState, type Member } from './state.js';
import { KeyLocks, Turnstile } from './turnstile.js';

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
const STAMPS_RESERVED = 2 ** 30;
/** More gets and writes than this wait their turn, so that a burst cannot make healthy nodes look silent. */
const REQUESTS_MAX = 512;
const SCANS_MAX = 32;
/** How the memory budget is split: the stores' caches and write buffers, the filters of terms, and resident indexes. */
const [STORES_SHARE, FILTERS_SHARE, RESIDENT_SHARE] = [0.4, 0.08, 0.52];
const STORE_BYTES_MAX = 2 ** 31;

export function initialState(
  clusterId: string,
  { nodes, owners }: { nodes: readonly NodeName[]; owners: readonly NodeName[] },
): ControlState {
  return {
    clusterId,
    clean: true,
    stampFloor: 2,
    ringVersion: 1,
    owners,
    members: nodes.map((name) => ({ name, storeId: null, batches: 0, leaving: false })),
    types: [{ name: DEFAULT_TYPE, props: DEFAULT_PROPS, lane: 1 }],
    buckets: [],
    lanes: [{ id: 1, nVal: DEFAULT_PROPS.nVal, shards: [] }],
    jobs: [],
    timeFloor: 0,
  };
}

/** The control plane: all that the cluster knows about itself. It lives in the process that opened the cluster. */
export class Control implements Authority {
  readonly runtime: Runtime;
  readonly settings: Settings;
  readonly clusterId: string;
  readonly members: Map<NodeName, Member>;
  readonly jobs: Map<number, JobState>;
  readonly residentAllowance: Allowance;
  readonly saver: Saver;
  readonly epochs: Epochs;
  readonly placement: Placement;
  readonly catalog: Catalog;
  readonly network: Network;
  readonly health = new Health();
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
  readonly requests = new Turnstile(REQUESTS_MAX);
  readonly scans = new Turnstile(SCANS_MAX);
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
  #timeFloor: number;
  #stampFloor: Stamp = 0;

  constructor(runtime: Runtime, settings: Settings, state: ControlState) {
    this.runtime = runtime;
    this.settings = settings;
    this.clusterId = state.clusterId;
    this.members = new Map(state.members.map((member) => [member.name, member]));
    this.jobs = new Map(state.jobs.map((job) => [job.id, job]));
    this.#timeFloor = state.timeFloor;
    this.residentAllowance = { freeBytes: settings.memoryBytes * RESIDENT_SHARE };
    this.saver = new Saver(() => this.#write());
    this.epochs = new Epochs(state.stampFloor, state.owners.length);
    this.placement = new Placement(state, this.epochs, this.saver);
    this.catalog = new Catalog(state, this.placement);
    this.network = new Network(runtime.transport, runtime.clock, this.health, settings.timeoutMs);
  }

  shard(bucket: BucketId, partition: number): Shard {
    return this.catalog.settings(bucket).lane.shards[partition]!;
  }

  /** Asks for a shard to be healed ahead of the others. */
  urge(shard: Shard): void {
    if (this.wanted.has(shard) || shard.isWhole) return;
    this.wanted.add(shard);
    this.placement.onChange(shard);
  }

  /** Whether the control file must be saved before another stamp is stored. */
  get isShortOfStamps(): boolean {
    return this.epochs.now + STAMPS_RESERVED / 2 > this.#stampFloor;
  }

  storeBytes(): number {
    return Math.min(STORE_BYTES_MAX, (this.settings.memoryBytes * STORES_SHARE) / this.members.size);
  }

  filterBytes(): number {
    return (this.storeBytes() * FILTERS_SHARE) / STORES_SHARE;
  }

  residentIndexes(): ByteString[] {
    return this.catalog.residents().map(([bucket, { field }]) => indexPrefix(bucket, field));
  }

  now(): number {
    return (this.#timeFloor = Math.max(this.#timeFloor, this.runtime.clock.now()));
  }

  isOpen(epoch: Epoch): boolean {
    return this.epochs.isOpen(epoch);
  }

  watermark(bucket: BucketId, partition: number): Stamp {
    return this.shard(bucket, partition).watermark;
  }

  isWhole(partition: number): boolean {
    return [...this.placement.lanes.values()].every((lane) => lane.shards[partition]!.isWhole);
  }

  laneOf(bucket: BucketId): number {
    return this.catalog.settings(bucket).lane.id;
  }

  /** The last save, once nothing is running. */
  async saveClosed(): Promise<void> {
    this.#closed = true;
    await this.saver.save();
  }

  async #write(): Promise<void> {
    const { placement } = this;
    const state: ControlState = {
      clusterId: this.clusterId,
      clean: this.#closed && [...placement.ailing].every((shard) => shard.unsettledAt === 0),
      stampFloor: this.epochs.now + (this.#closed ? 0 : STAMPS_RESERVED),
      ringVersion: placement.ringVersion,
      owners: placement.owners,
      members: [...this.members.values()],
      ...this.catalog.snapshot(),
      lanes: placement.snapshot(),
      jobs: [...this.jobs.values()],
      timeFloor: this.#timeFloor,
    };
    await this.runtime.disk.writeControl(encodeState(state));
    this.#stampFloor = state.stampFloor;
  }
}
