import { type BulkOptions, type StartedWrite, writeAll } from '../kv/bulk.js';
import type { Getter } from '../kv/get.js';
import { durabilityOf } from '../kv/quorum.js';
import type { ReadNeeds } from '../kv/read.js';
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
    private readonly defaults: { readonly sync: boolean; readonly consistency: Consistency },
  ) {}

  /** Admits a call that reads, and returns what gets each of its keys. */
  reader(caller: Caller, options: ReadOptions): (address: Address) => Promise<MaybeObject> {
    caller.quota?.admit('reads');
    const { props } = this.catalog.settings(caller.id);
    const { r = props.r, pr = props.pr, consistency = this.defaults.consistency } = options;
    const needs: ReadNeeds = {
      source: consistency === 'current' ? 'current' : 'primary',
      r: resolveQuorum('r', r, props.nVal),
      pr: resolveQuorum('pr', pr, props.nVal),
    };
    return (address) => this.#timed(caller, 'get', options, (request) => this.getter.get(request, address, needs));
  }

  /** Resolves to the version that was stored. A put, a delete and an update always store one. */
  write(caller: Caller, prepared: PreparedWrite, options: WriteOptions): Promise<StoredObject> {
    caller.quota?.admit('writes');
    return this.#write(caller, prepared, options, undefined);
  }

  /** Admits a `putMany`, and returns what starts each of its writes. Those that reach a partition together share messages. */
  batch(caller: Caller, options: WriteOptions): (prepared: PreparedWrite) => Promise<StoredObject> {
    caller.quota?.admit('writes');
    durabilityOf(this.catalog.settings(caller.id).props, this.defaults.sync, options);
    const batcher = this.pipeline.batcher();
    return (prepared) => this.gate.write(() => this.#write(caller, prepared, options, batcher));
  }

  /** Runs a `putMany`. A wait for the next item ends if the cluster closes. */
  writeAll<Item extends { readonly key: string | Uint8Array }>(
    items: Iterable<Item> | AsyncIterable<Item>,
    start: (item: Item) => StartedWrite,
    { concurrency, onProgress, signal }: BulkOptions,
  ): ReturnType<typeof writeAll> {
    return writeAll(items, start, { concurrency, onProgress, signal, shutdown: this.shutdown, clock: this.clock });
  }

  #write(caller: Caller, prepared: PreparedWrite, options: WriteOptions, batcher?: Batcher): Promise<StoredObject> {
    const { operation, address, intent } = prepared;
    const durability = durabilityOf(this.catalog.settings(caller.id).props, this.defaults.sync, options);
    const write = (request: RequestContext): Promise<unknown> =>
      this.pipeline.write(request, address, intent, durability, batcher);
    return this.#timed(caller, operation, options, write) as Promise<StoredObject>;
  }

  async #timed<Result>(
    { names, quota }: Caller,
    operation: 'get' | 'put' | 'delete',
    options: RequestSettings,
    work: (request: RequestContext) => Promise<Result>,
  ): Promise<Result> {
    const request = this.requests.beginForClient(options);
    const startedAt = this.requests.lastClientAt;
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
