import type { Modules } from '../cluster/assemble.js';
import type { CallGate } from '../cluster/gate.js';
import type * as cluster from '../cluster/types.js';
import type { Job } from '../jobs/types.js';
import { DEFAULT_TYPE } from '../metadata/catalog.js';
import type { BucketProps } from '../metadata/types.js';
import type { NodeName } from '../ring/ring.js';
import { SharedQuota } from '../rpc/quota.js';
import type { Quota, QuotaOptions } from '../rpc/types.js';
import type { ClusterEvents, Listener, RepairResult } from '../runtime/telemetry.js';
import { type ByteString, fromBytes, toText } from '../util/bytes.js';
import { invalidArgument } from '../util/errors.js';
import { BucketHandle } from './bucket.js';
import { beginRequest, BucketContext } from './bucket-context.js';
import type { Bucket, BucketOptions } from './bucket-types.js';
import { checkOptions, parseName, parseProps, refuseExtra, REQUEST_CHECKS, WAIT_CHECKS } from './check.js';
import { checkMember, checkNodeName } from './cluster-options.js';
import type { Faults, ListBucketsOptions, Ring, WaitOptions } from './cluster-types.js';
import { FaultsHandle } from './faults.js';
import * as is from './is.js';
import type { Key } from './object-types.js';
import type { ActiveQuery } from './query-types.js';
import type { RawBucket, RawCluster } from './raw.js';
import { printable, renderRing, renderStatus } from './tables.js';

const TYPE_NAME = 'the bucket type';

/** The handle that `openCluster` returns. It checks arguments, calls the module that does the work, and presents results. */
export class ClusterHandle implements RawCluster {
  readonly faults: Faults;
  readonly #modules: Modules;
  readonly #gate: CallGate;
  #ring: Ring | undefined;

  constructor(modules: Modules) {
    this.faults = new FaultsHandle(modules);
    this.#modules = modules;
    this.#gate = modules.gate;
  }

  bucket<Value, Text extends Key>(name: string, options: BucketOptions<Value> = {}): Bucket<Value, Text> {
    return new BucketHandle(this.#modules, new BucketContext(this.#modules, name, options as BucketOptions));
  }

  rawBucket(name: Uint8Array, options: BucketOptions): RawBucket {
    const bytes = fromBytes(name);
    const bucket = new BucketContext(this.#modules, toText(bytes), { ...options, binary: true }, bytes);
    return new BucketHandle(this.#modules, bucket) as RawBucket;
  }

  async listBuckets(options: ListBucketsOptions = {}): Promise<string[]> {
    return (await this.listRawBuckets(options)).map(toText);
  }

  listRawBuckets(options: ListBucketsOptions): Promise<ByteString[]> {
    return this.#gate.run(() => {
      checkOptions('listBuckets', options, { type: is.checkedLater, ...REQUEST_CHECKS });
      const type = parseName(options.type ?? DEFAULT_TYPE, TYPE_NAME);
      return this.#modules.executor.listBuckets(beginRequest(this.#modules, options), type);
    });
  }

  createBucketType(name: string, props: Partial<BucketProps>): Promise<void> {
    return this.#gate.run(() => {
      const given = parseProps('createBucketType', props ?? {});
      const meaning = 'true keeps concurrent writes as siblings, false the later one';
      if (given.allowMult === undefined) throw invalidArgument(`createBucketType needs allowMult: ${meaning}`);
      const type = parseName(name, TYPE_NAME);
      return this.#modules.metadataStore.commit(({ catalog }) => catalog.createType(type, given));
    });
  }

  updateBucketType(name: string, props: Partial<BucketProps>, ...extra: unknown[]): Promise<void> {
    return this.#gate.run(() => {
      const [type, given] = [parseName(name, TYPE_NAME), parseProps('updateBucketType', props, extra)];
      return this.#modules.metadataStore.commit(({ catalog }) => catalog.updateType(type, given));
    });
  }

  bucketTypeProps(name: string): Promise<BucketProps> {
    return this.#gate.run(() => ({ ...this.#modules.catalog.type(parseName(name, TYPE_NAME)).props }));
  }

  quota(options: QuotaOptions): Quota {
    const maxWaitMs = is.suchThat('a number of milliseconds from 0', (ms) => typeof ms === 'number' && ms >= 0);
    checkOptions('quota', options, { readsPerSecond: is.rate, writesPerSecond: is.rate, maxWaitMs });
    return new SharedQuota(this.#modules.clock, options);
  }

  activeQueries(): ActiveQuery[] {
    const { queries } = this.#modules.meter;
    return queries.map(({ id, names, query, startedAt, cursor: { request, rowCount } }) => {
      return { id, ...names, query, startedAt, rows: rowCount, abort: () => request.abort() } as ActiveQuery;
    });
  }

  jobs(): Job[] {
    return this.#modules.jobManager.list();
  }

  metrics(): cluster.Metrics {
    return this.#modules.meter.snapshot();
  }

  get ring(): Ring {
    const { owners, ringVersion: version } = this.#modules.placement;
    if (this.#ring?.version !== version)
      this.#ring = Object.freeze(printable({ size: owners.length, version, owners }, renderRing));
    return this.#ring;
  }

  status(): cluster.ClusterStatus {
    return printable(this.#modules.status(), renderStatus);
  }

  stop(node: string, ...extra: unknown[]): Promise<void> {
    const { members, supervisor } = this.#modules;
    return this.#gate.inTurn(() => {
      refuseExtra('stop', extra);
      checkMember(members, node, 'stop');
      return supervisor.stop(node);
    });
  }

  start(node: string, given: cluster.StartOptions | number = {}): Promise<void> {
    const { members, supervisor } = this.#modules;
    return this.#gate.inTurn(() => {
      // `Array.map` passes an index.
      const options = typeof given === 'number' ? {} : given;
      checkOptions('start', options, { newDisk: is.boolean });
      checkMember(members, node, 'start');
      return supervisor.start(node, options.newDisk);
    });
  }

  join(node: string, options: cluster.ChangeOptions = {}): Promise<cluster.RingChange> {
    return this.#gate.inTurn(() => {
      checkOptions('join', options, { dryRun: is.boolean });
      this.#checkNewcomer(node);
      return this.#modules.membership.join(node, options);
    });
  }

  leave(node: string, options: cluster.ChangeOptions = {}): Promise<cluster.RingChange> {
    return this.#gate.inTurn(() => {
      checkOptions('leave', options, { dryRun: is.boolean });
      this.#checkStaying(node, 'leave');
      return this.#modules.membership.leave(node, options);
    });
  }

  replace(old: string, node: string, options: cluster.ChangeOptions = {}): Promise<cluster.RingChange> {
    return this.#gate.inTurn(() => {
      checkOptions('replace', options, { dryRun: is.boolean });
      this.#checkStaying(old, 'replace');
      this.#checkNewcomer(node);
      return this.#modules.membership.replace(old, node, options);
    });
  }

  remove(node: string, options: cluster.RemoveOptions = {}): Promise<cluster.RingRemoval> {
    const { members, membership } = this.#modules;
    return this.#gate.inTurn(() => {
      checkOptions('remove', options, { dryRun: is.boolean, acceptLoss: is.boolean });
      checkMember(members, node, 'remove');
      return membership.remove(node, options);
    });
  }

  settle(options: WaitOptions = {}): Promise<void> {
    const { requests, settler } = this.#modules;
    return this.#gate.run(async () => {
      checkOptions('settle', options, WAIT_CHECKS);
      const request = requests.begin(options);
      await request.race(this.#gate.turnsEnded(), 'an earlier change did not finish');
      await settler.settle(request);
    });
  }

  repair(options: WaitOptions = {}): Promise<RepairResult> {
    const { requests, settler } = this.#modules;
    return this.#gate.run(() => {
      checkOptions('repair', options, WAIT_CHECKS);
      return settler.repair(requests.begin(options));
    });
  }

  compact(): Promise<void> {
    return this.#gate.run(() => this.#modules.maintenance.run(true));
  }

  backup(dir: string, options: cluster.BackupOptions = {}): Promise<void> {
    return this.#gate.run(() => {
      is.path(dir, 'the directory of a backup');
      checkOptions('backup', options, { onProgress: is.callable, signal: WAIT_CHECKS.signal! });
      return this.#modules.backup(dir, options);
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
    return this.#modules.lifecycle.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #listen<Name extends keyof ClusterEvents>(how: 'on' | 'once' | 'off', event: Name, listener: Listener<Name>): this {
    const { events } = this.#modules;
    if (how !== 'off') is.callable(listener, 'the listener');
    is.oneOf(...events.names)(event, 'the event');
    if (typeof listener === 'function') events.listen(how, event, listener);
    return this;
  }

  #checkNewcomer(node: NodeName): void {
    const { members, departed } = this.#modules;
    const staying = [...members.values()].filter(({ name, leaving }) => !(leaving && name === node));
    // Where file names ignore case, clearing a departed node's store away would take the newcomer's.
    checkNodeName(node, [...staying.map(({ name }) => name), ...[...departed.keys()].filter((name) => name !== node)]);
  }

  #checkStaying(node: NodeName, subject: string): void {
    const { members } = this.#modules;
    checkMember(members, node, subject);
    if (members.get(node)!.leaving) throw invalidArgument(`${node} is already leaving`);
  }
}
