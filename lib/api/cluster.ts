import { backUp } from '../cluster/backup.js';
import type { Engine } from '../cluster/gate.js';
import { RingControl } from '../cluster/membership.js';
import { statusOf } from '../cluster/status.js';
import type { BackupOptions, Metrics } from '../cluster/types.js';
import type { Job } from '../jobs/types.js';
import { DEFAULT_TYPE } from '../metadata/catalog.js';
import type { BucketProps } from '../metadata/types.js';
import { listBuckets } from '../query/buckets.js';
import { SharedQuota } from '../rpc/quota.js';
import { RequestContext } from '../rpc/request.js';
import type { ClusterEvents, RepairResult } from '../runtime/telemetry.js';
import { toText } from '../util/bytes.js';
import { invalidArgument } from '../util/errors.js';
import { BucketHandle } from './bucket.js';
import { Scope } from './bucket-context.js';
import type { Bucket, BucketOptions, Quota, QuotaOptions } from './bucket-types.js';
import {
  boolean,
  callable,
  checkOptions,
  later,
  oneOf,
  parseName,
  path,
  refuseExtra,
  REQUEST_CHECKS,
  WAIT_CHECKS,
} from './check.js';
import type {
  ChangeOptions,
  Cluster,
  ClusterStatus,
  ListBucketsOptions,
  RemoveOptions,
  Ring,
  RingChange,
  RingRemoval,
  StartOptions,
  WaitOptions,
} from './cluster-types.js';
import type { Faults } from './fault-types.js';
import { FaultsHandle } from './faults.js';
import type { Key } from './object-types.js';
import { parseProps } from './props.js';
import type { ActiveQuery } from './query-types.js';
import { printable, renderRing } from './tables.js';
import { WIRE } from './wire.js';

const TYPE_NAME = 'the bucket type';

export class ClusterHandle implements Cluster {
  readonly faults: Faults;
  readonly #engine: Engine;
  readonly #ringControl: RingControl;
  #ring: Ring | undefined;

  constructor(engine: Engine) {
    this.faults = new FaultsHandle(engine);
    this.#engine = engine;
    this.#ringControl = new RingControl(engine);
  }

  bucket<Value, Text extends Key>(name: string, options: BucketOptions<Value> = {}): Bucket<Value, Text> {
    return new BucketHandle(new Scope(this.#engine, name, options as BucketOptions));
  }

  listBuckets(options: ListBucketsOptions = {}): Promise<string[]> {
    const engine = this.#engine;
    return engine.run(async () => {
      checkOptions('listBuckets', options, { type: later, ...REQUEST_CHECKS });
      const type = parseName(options.type ?? DEFAULT_TYPE, TYPE_NAME);
      const names = await listBuckets(engine.call(options), engine.planner, type);
      return WIRE in options ? names : names.map(toText);
    });
  }

  createBucketType(name: string, props: Partial<BucketProps>): Promise<void> {
    return this.#engine.changeCatalog(() => {
      const given = parseProps('createBucketType', props ?? {});
      if (given.allowMult === undefined) {
        throw invalidArgument(
          'createBucketType needs allowMult: true keeps concurrent writes as siblings, false the later one',
        );
      }
      const type = parseName(name, TYPE_NAME);
      return (catalog) => catalog.createType(type, given);
    });
  }

  updateBucketType(name: string, props: Partial<BucketProps>, ...extra: unknown[]): Promise<void> {
    return this.#engine.changeCatalog(() => {
      const [type, given] = [parseName(name, TYPE_NAME), parseProps('updateBucketType', props, extra)];
      return (catalog) => catalog.updateType(type, given);
    });
  }

  bucketTypeProps(name: string): Promise<BucketProps> {
    return this.#engine.run(() => ({ ...this.#engine.control.catalog.type(parseName(name, TYPE_NAME)).props }));
  }

  quota(options: QuotaOptions): Quota {
    return new SharedQuota(this.#engine.control.runtime.clock, options);
  }

  activeQueries(): ActiveQuery[] {
    return Array.from(this.#engine.queries, (query) => ({ ...query }));
  }

  jobs(): Job[] {
    return this.#engine.jobManager.jobs;
  }

  metrics(): Metrics {
    return this.#engine.meter.snapshot();
  }

  get ring(): Ring {
    const { owners, ringVersion } = this.#engine.control.placement;
    if (this.#ring?.version !== ringVersion)
      this.#ring = Object.freeze(printable({ size: owners.length, version: ringVersion, owners }, renderRing));
    return this.#ring;
  }

  status(): ClusterStatus {
    return statusOf(this.#engine.control, this.#engine.maintenance, this.#engine.jobManager);
  }

  stop(node: string, ...extra: unknown[]): Promise<void> {
    return this.#engine.inTurn(() => {
      refuseExtra('stop', extra);
      this.#engine.checkMember(node, 'stop');
      return this.#engine.maintenance.supervisor.stop(node);
    });
  }

  start(node: string, given: StartOptions | number = {}): Promise<void> {
    return this.#engine.inTurn(() => {
      // `Array.map` passes an index.
      const options = typeof given === 'number' ? {} : given;
      checkOptions('start', options, { newDisk: boolean });
      this.#engine.checkMember(node, 'start');
      return this.#engine.maintenance.supervisor.start(node, options.newDisk);
    });
  }

  join(node: string, options: ChangeOptions = {}): Promise<RingChange> {
    return this.#ringControl.join(node, options);
  }

  leave(node: string, options: ChangeOptions = {}): Promise<RingChange> {
    return this.#ringControl.leave(node, options);
  }

  replace(old: string, node: string, options: ChangeOptions = {}): Promise<RingChange> {
    return this.#ringControl.replace(old, node, options);
  }

  remove(node: string, options: RemoveOptions = {}): Promise<RingRemoval> {
    return this.#ringControl.remove(node, options);
  }

  settle(options: WaitOptions = {}): Promise<void> {
    return this.#engine.run(async () => {
      checkOptions('settle', options, WAIT_CHECKS);
      const call = new RequestContext(this.#engine.control, options);
      await call.race(
        this.#engine.inTurn(() => Promise.resolve()),
        'an earlier change did not finish',
      );
      await this.#engine.maintenance.settle(call);
    });
  }

  repair(options: WaitOptions = {}): Promise<RepairResult> {
    return this.#engine.run(() => {
      checkOptions('repair', options, WAIT_CHECKS);
      return this.#engine.maintenance.repair(new RequestContext(this.#engine.control, options));
    });
  }

  compact(): Promise<void> {
    return this.#engine.run(() => this.#engine.maintenance.compact());
  }

  backup(dir: string, options: BackupOptions = {}): Promise<void> {
    const { control, maintenance } = this.#engine;
    return this.#engine.run(() => {
      path(dir, 'the directory of a backup');
      checkOptions('backup', options, { onProgress: callable, signal: WAIT_CHECKS.signal! });
      return backUp(control, maintenance.supervisor, dir, options);
    });
  }

  on<Name extends keyof ClusterEvents>(event: Name, listener: (event: ClusterEvents[Name]) => void): this {
    callable(listener, 'the listener');
    this.#listeners(event).add(listener);
    return this;
  }

  off<Name extends keyof ClusterEvents>(event: Name, listener: (event: ClusterEvents[Name]) => void): this {
    this.#listeners(event).delete(listener);
    return this;
  }

  close(): Promise<void> {
    return this.#engine.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #listeners<Name extends keyof ClusterEvents>(event: Name): Set<(event: ClusterEvents[Name]) => void> {
    const { events } = this.#engine.control;
    oneOf(...events.names())(event, 'the event');
    return events.listeners(event);
  }
}
