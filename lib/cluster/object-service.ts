import pMap from 'p-map';
import type { FaultyWrites } from '../faults/writes.js';
import { type BulkOptions, GETS_AT_ONCE, type StartedWrite, writeAll } from '../kv/bulk.js';
import type { Getter } from '../kv/get.js';
import { type Durability, durabilityOf } from '../kv/quorum.js';
import type { Batcher, WritePipeline } from '../kv/write.js';
import type { Catalog } from '../metadata/catalog.js';
import { resolveQuorum } from '../metadata/props.js';
import type { BucketProps, Consistency } from '../metadata/types.js';
import type { Address, BucketId } from '../object/address.js';
import type { Intent } from '../object/intent.js';
import type { MaybeObject, StoredObject } from '../object/record.js';
import type { SharedQuota } from '../rpc/quota.js';
import type { RequestContext, Requests, RequestSettings } from '../rpc/request.js';
import type { Clock } from '../runtime/runtime.js';
import type { Shutdown } from '../util/signal.js';
import type { CallGate } from './gate.js';
import type { Meter } from './metrics.js';

/** A write whose input has been checked and copied. */
export interface PreparedWrite {
  readonly operation: 'put' | 'delete';
  readonly address: Address;
  readonly intent: Intent;
  /** The size of the value. */
  readonly bytes: number;
}

/** The bucket handle that makes a call. */
export interface Caller {
  readonly id: BucketId;
  /** The bucket's type and name, as metrics show them. */
  readonly names: { readonly type: string; readonly bucket: string };
  readonly quota: SharedQuota | undefined;
}

type ReadOptions = RequestSettings & Partial<Pick<BucketProps, 'r' | 'pr'>> & { readonly consistency?: Consistency };
type WriteOptions = RequestSettings & Partial<Pick<BucketProps, 'w' | 'dw' | 'pw'>>;

/** Serves clients' gets and writes: it fills in their quorums, holds them to their quota, and times them. */
export class ObjectService {
  constructor(
    private readonly clock: Clock,
    private readonly shutdown: Shutdown,
    private readonly catalog: Catalog,
    private readonly requests: Requests,
    private readonly getter: Getter,
    private readonly pipeline: WritePipeline,
    private readonly gate: CallGate,
    private readonly meter: Meter,
    private readonly faults: Pick<FaultyWrites, 'pass'>,
    private readonly defaults: { readonly sync: boolean; readonly consistency: Consistency },
  ) {}

  get(caller: Caller, address: Address, options: ReadOptions): Promise<MaybeObject> {
    return this.#reader(caller, options)(address);
  }

  getMany(caller: Caller, addresses: readonly Address[], options: ReadOptions): Promise<MaybeObject[]> {
    return pMap(addresses, this.#reader(caller, options), GETS_AT_ONCE);
  }

  /** Runs a call that writes, unless the cluster is closing or the caller's quota refuses it. */
  admitWrite<Result>({ quota }: Caller, work: () => Promise<Result> | Result): Promise<Result> {
    return this.gate.write(() => {
      quota?.admit('writes');
      return work();
    });
  }

  /** Throws if the quorums do not suit the bucket. */
  durabilityOf(caller: Caller, options: WriteOptions): Durability {
    return durabilityOf(this.catalog.settings(caller.id).props, this.defaults.sync, options);
  }

  /** Resolves to the version that was stored. A put, a delete and an update always store one. */
  write(caller: Caller, prepared: PreparedWrite, options: WriteOptions, batcher?: Batcher): Promise<StoredObject> {
    const { operation, address, intent } = prepared;
    const durability = this.durabilityOf(caller, options);
    const write = (request: RequestContext): Promise<unknown> =>
      this.faults.pass([address.id], () => this.pipeline.write(request, address, intent, durability, batcher));
    return this.#timed(caller, operation, options, write) as Promise<StoredObject>;
  }

  /** Returns what starts each write of a `putMany`. Those that reach a partition together share their messages. */
  batch(caller: Caller, options: WriteOptions): (prepared: PreparedWrite) => Promise<StoredObject> {
    const batcher = this.pipeline.batcher();
    return (prepared) => this.gate.write(() => this.write(caller, prepared, options, batcher));
  }

  /** Runs a `putMany`. A wait for the next item ends if the cluster closes. */
  writeAll<Item extends { readonly key: string | Uint8Array }>(
    items: Iterable<Item> | AsyncIterable<Item>,
    start: (item: Item) => StartedWrite,
    { concurrency, onProgress, onError, signal }: BulkOptions,
  ): ReturnType<typeof writeAll> {
    return writeAll(items, start, {
      concurrency,
      onProgress,
      onError,
      signal,
      shutdown: this.shutdown,
      clock: this.clock,
    });
  }

  /** Admits a call that reads, and returns what gets each of its keys. */
  #reader(caller: Caller, options: ReadOptions): (address: Address) => Promise<MaybeObject> {
    caller.quota?.admit('reads');
    const { props } = this.catalog.settings(caller.id);
    const { r = props.r, pr = props.pr, consistency = this.defaults.consistency } = options;
    const source = consistency === 'current' ? 'current' : 'primary';
    const needs = { source, r: resolveQuorum('r', r, props.nVal), pr: resolveQuorum('pr', pr, props.nVal) } as const;
    return (address) => this.#timed(caller, 'get', options, (request) => this.getter.get(request, address, needs));
  }

  async #timed<Result>(
    { names, quota }: Caller,
    operation: 'get' | 'put' | 'delete',
    options: RequestSettings,
    work: (request: RequestContext) => Promise<Result>,
  ): Promise<Result> {
    const request = this.requests.beginForClient(options);
    const startedAt = this.clock.elapsed();
    try {
      if (quota) await quota.spend(operation === 'get' ? 'reads' : 'writes', 1, request);
      const result = await work(request);
      this.meter.record(operation, names, startedAt);
      return result;
    } catch (error) {
      this.meter.record(operation, names, startedAt, error);
      throw error;
    }
  }
}
