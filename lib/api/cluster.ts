import type { CallGate } from '../cluster/gate.js';
import type { Lifecycle } from '../cluster/lifecycle.js';
import type { Maintenance } from '../cluster/maintenance.js';
import type { Membership } from '../cluster/membership.js';
import type { Meter } from '../cluster/metrics.js';
import type { QueryService } from '../cluster/query-service.js';
import type { Settler } from '../cluster/settle.js';
import type { Supervisor } from '../cluster/supervisor.js';
import type { TransactionService } from '../cluster/transaction-service.js';
import type { FeedJobs } from '../feed/jobs.js';
import type { JobManager } from '../jobs/manager.js';
import type { Job } from '../jobs/types.js';
import { type Catalog, DEFAULT_TYPE } from '../metadata/catalog.js';
import type { Metadata } from '../metadata/metadata.js';
import type { Placement } from '../metadata/placement.js';
import type { MetadataStore } from '../metadata/store.js';
import type { BucketProps } from '../metadata/types.js';
import { checkMember } from '../ring/node-name.js';
import { SharedQuota } from '../rpc/quota.js';
import type { Quota, QuotaOptions } from '../rpc/types.js';
import type { Clock } from '../runtime/runtime.js';
import type { ClusterEvents, Events, Listener, RepairResult } from '../runtime/telemetry.js';
import { type ByteString, fromBytes, toText } from '../util/bytes.js';
import { invalidArgument } from '../util/errors.js';
import type { Bucket, BucketOptions } from './bucket-types.js';
import { checkOptions, parseName, parseProps, refuseExtra, REQUEST_CHECKS, WAIT_CHECKS } from './check.js';
import type { Faults, ListBucketsOptions, Ring, WaitOptions } from './cluster-types.js';
import type { Key } from './object-types.js';
import type { ActiveQuery } from './query-types.js';
import type { RawBucket, RawCluster } from './raw.js';
import { printable, renderRing, renderStatus } from './tables.js';
import { type ContextOf, transactionOf } from './transaction.js';
import type { Transaction, TransactionOptions } from './transaction-types.js';
import type * as cluster from '../cluster/types.js';
import * as is from './is.js';

const TYPE_NAME = 'the bucket type';

export interface ClusterDeps {
  readonly clock: Clock;
  readonly events: Events;
  readonly members: Metadata['members'];
  readonly catalog: Pick<Catalog, 'type' | 'typeNames'>;
  readonly placement: Pick<Placement, 'owners' | 'ringVersion'>;
  readonly metadataStore: Pick<MetadataStore, 'commit'>;
  readonly feedJobs: Pick<FeedJobs, 'updateType'>;
  readonly transactions: TransactionService;
  readonly contextOf: ContextOf;
  readonly jobManager: Pick<JobManager, 'list'>;
  readonly supervisor: Pick<Supervisor, 'start' | 'stop'>;
  readonly membership: Membership;
  readonly maintenance: Pick<Maintenance, 'run'>;
  readonly settler: Settler;
  readonly gate: CallGate;
  readonly meter: Meter;
  readonly queries: Pick<QueryService, 'listBuckets'>;
  readonly lifecycle: Pick<Lifecycle, 'close'>;
  status(): Omit<cluster.ClusterStatus, 'toString'>;
  backup(dir: string, options: cluster.BackupOptions): Promise<void>;
  bucket(name: string, options: BucketOptions, rawName?: ByteString): unknown;
}

/** The handle that `openCluster` returns. It checks arguments, calls the module that does the work, and presents results. */
export class ClusterHandle implements RawCluster {
  readonly #deps: ClusterDeps;
  #ring: Ring | undefined;

  constructor(
    deps: ClusterDeps,
    readonly faults: Faults,
  ) {
    this.#deps = deps;
  }

  bucket<Value, Text extends Key>(name: string, options: BucketOptions<Value> = {}): Bucket<Value, Text> {
    return this.#deps.bucket(name, options as BucketOptions) as Bucket<Value, Text>;
  }

  rawBucket(name: Uint8Array, options: BucketOptions): RawBucket {
    const bytes = fromBytes(name);
    return this.#deps.bucket(toText(bytes), { ...options, binary: true }, bytes) as RawBucket;
  }

  async transaction<Result>(
    work: (tx: Transaction) => Result,
    options: TransactionOptions = {},
  ): Promise<Awaited<Result>> {
    const { contextOf, gate, transactions } = this.#deps;
    const outcome = await gate.write(() => {
      is.callable(work, "a transaction's first argument");
      checkOptions('transaction', options, REQUEST_CHECKS);
      return transactions.run(options, (run, charge) => work(transactionOf(run, charge, contextOf)));
    });
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  async listBuckets(options: ListBucketsOptions = {}): Promise<string[]> {
    return (await this.listRawBuckets(options)).map(toText);
  }

  listRawBuckets(options: ListBucketsOptions): Promise<ByteString[]> {
    return this.#deps.gate.run(() => {
      checkOptions('listBuckets', options, { type: is.checkedLater, ...REQUEST_CHECKS });
      return this.#deps.queries.listBuckets(parseName(options.type ?? DEFAULT_TYPE, TYPE_NAME), options);
    });
  }

  createBucketType(name: string, props: Partial<BucketProps>): Promise<void> {
    return this.#deps.gate.run(() => {
      const given = parseProps('createBucketType', props ?? {});
      const meaning = 'true keeps concurrent writes as siblings, false the later one';
      if (given.allowMult === undefined) throw invalidArgument(`createBucketType needs allowMult: ${meaning}`);
      const type = parseName(name, TYPE_NAME);
      return this.#deps.metadataStore.commit(({ catalog }) => catalog.createType(type, given));
    });
  }

  updateBucketType(name: string, props: Partial<BucketProps>, ...extra: unknown[]): Promise<void> {
    return this.#deps.gate.run(() => {
      const [type, given] = [parseName(name, TYPE_NAME), parseProps('updateBucketType', props, extra)];
      return this.#deps.feedJobs.updateType(type, given);
    });
  }

  listBucketTypes(): Promise<string[]> {
    return this.#deps.gate.run(() => this.#deps.catalog.typeNames.map(toText));
  }

  bucketTypeProps(name: string): Promise<BucketProps> {
    return this.#deps.gate.run(() => ({ ...this.#deps.catalog.type(parseName(name, TYPE_NAME)).props }));
  }

  quota(options: QuotaOptions): Quota {
    const maxWaitMs = is.suchThat('a number of milliseconds from 0', (ms) => typeof ms === 'number' && ms >= 0);
    checkOptions('quota', options, { readsPerSecond: is.rate, writesPerSecond: is.rate, maxWaitMs });
    return new SharedQuota(this.#deps.clock, options);
  }

  activeQueries(): ActiveQuery[] {
    return this.#deps.meter.queries as ActiveQuery[];
  }

  jobs(): Job[] {
    return this.#deps.jobManager.list();
  }

  metrics(): cluster.Metrics {
    return this.#deps.meter.snapshot();
  }

  get ring(): Ring {
    const { owners, ringVersion: version } = this.#deps.placement;
    if (this.#ring?.version !== version)
      this.#ring = Object.freeze(printable({ size: owners.length, version, owners }, renderRing));
    return this.#ring;
  }

  status(): cluster.ClusterStatus {
    return printable(this.#deps.status(), renderStatus);
  }

  stop(node: string, ...extra: unknown[]): Promise<void> {
    const { members, supervisor } = this.#deps;
    return this.#deps.gate.inTurn(() => {
      refuseExtra('stop', extra);
      checkMember(members, node, 'stop');
      return supervisor.stop(node);
    });
  }

  start(node: string, given: cluster.StartOptions | number = {}): Promise<void> {
    const { members, supervisor } = this.#deps;
    return this.#deps.gate.inTurn(() => {
      // `Array.map` passes an index.
      const options = typeof given === 'number' ? {} : given;
      checkOptions('start', options, { newDisk: is.boolean });
      checkMember(members, node, 'start');
      return supervisor.start(node, options.newDisk);
    });
  }

  join(node: string, options: cluster.ChangeOptions = {}): Promise<cluster.RingChange> {
    return this.#deps.gate.inTurn(() => {
      checkOptions('join', options, { dryRun: is.boolean });
      return this.#deps.membership.join(node, options);
    });
  }

  leave(node: string, options: cluster.ChangeOptions = {}): Promise<cluster.RingChange> {
    return this.#deps.gate.inTurn(() => {
      checkOptions('leave', options, { dryRun: is.boolean });
      return this.#deps.membership.leave(node, options);
    });
  }

  replace(old: string, node: string, options: cluster.ChangeOptions = {}): Promise<cluster.RingChange> {
    return this.#deps.gate.inTurn(() => {
      checkOptions('replace', options, { dryRun: is.boolean });
      return this.#deps.membership.replace(old, node, options);
    });
  }

  remove(node: string, options: cluster.RemoveOptions = {}): Promise<cluster.RingRemoval> {
    return this.#deps.gate.inTurn(() => {
      checkOptions('remove', options, { dryRun: is.boolean, acceptLoss: is.boolean });
      return this.#deps.membership.remove(node, options);
    });
  }

  settle(options: WaitOptions = {}): Promise<void> {
    return this.#deps.gate.run(() => {
      checkOptions('settle', options, WAIT_CHECKS);
      return this.#deps.settler.settle(options);
    });
  }

  repair(options: WaitOptions = {}): Promise<RepairResult> {
    return this.#deps.gate.run(() => {
      checkOptions('repair', options, WAIT_CHECKS);
      return this.#deps.settler.repair(options);
    });
  }

  compact(): Promise<void> {
    return this.#deps.gate.run(() => this.#deps.maintenance.run(true));
  }

  backup(dir: string, options: cluster.BackupOptions = {}): Promise<void> {
    return this.#deps.gate.run(() => {
      is.path(dir, 'the directory of a backup');
      checkOptions('backup', options, { onProgress: is.callable, signal: WAIT_CHECKS.signal! });
      return this.#deps.backup(dir, options);
    });
  }

  on<Name extends keyof ClusterEvents>(event: Name, listener: Listener<Name>): this {
    return this.#listen('on', event, listener);
  }

  once<Name extends keyof ClusterEvents>(event: Name, listener: Listener<Name>): this {
    return this.#listen('once', event, listener);
  }

  off<Name extends keyof ClusterEvents>(event: Name, listener: Listener<Name>): this {
    return this.#listen('off', event, listener);
  }

  close(): Promise<void> {
    return this.#deps.lifecycle.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #listen<Name extends keyof ClusterEvents>(how: 'on' | 'once' | 'off', event: Name, listener: Listener<Name>): this {
    const { events } = this.#deps;
    if (how !== 'off') is.callable(listener, 'the listener');
    is.oneOf(...events.names)(event, 'the event');
    if (typeof listener === 'function') events.listen(how, event, listener);
    return this;
  }
}
