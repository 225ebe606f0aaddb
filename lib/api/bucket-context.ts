import type { Engine } from '../cluster/gate.js';
import { deriveFrom, type Deriver, idOf } from '../index/deriver.js';
import { DEFAULT_TYPE } from '../metadata/catalog.js';
import type { BucketProps } from '../metadata/types.js';
import { type Address, type BucketId, bucketId } from '../object/address.js';
import { decodeValue } from '../object/value.js';
import { partitionOf } from '../ring/partition.js';
import { SharedQuota } from '../rpc/quota.js';
import type { RequestContext, RequestSettings } from '../rpc/request.js';
import { type ByteString, fromBytes, toBytes, toOutput, toText } from '../util/bytes.js';
import { checkLimit } from '../util/limits.js';
import type { BucketOptions, Encoding } from './bucket-types.js';
import { boolean, callable, checkOptions, type Checks, later, must, oneOf, parseKey, parseName } from './check.js';
import type { Key } from './object-types.js';
import { WIRE, type WireBucketOptions } from './wire.js';

const CHECKS: Checks = {
  type: later,
  encoding: oneOf('json', 'utf8', 'buffer'),
  binary: boolean,
  indexes: callable,
  quota: must('made by cluster.quota()', (quota) => quota instanceof SharedQuota),
};

/** What one bucket handle stands for: the bucket, and the forms in which its user gives and gets things. */
export class Scope {
  readonly engine: Engine;
  readonly type: ByteString;
  readonly name: ByteString;
  readonly bucket: BucketId;
  /** As the caller gave them. */
  readonly names: { readonly type: string; readonly bucket: string };
  readonly encoding: Encoding;
  readonly binary: boolean;
  readonly isWire: boolean;
  readonly quota: SharedQuota | undefined;
  readonly derive: BucketOptions['indexes'];
  readonly #options: BucketOptions;
  #deriver: Deriver | undefined;

  constructor(engine: Engine, name: string, options: BucketOptions) {
    checkOptions('bucket', options, CHECKS);
    this.engine = engine;
    this.#options = { ...options };
    this.type = parseName(options.type === undefined ? DEFAULT_TYPE : options.type, 'the bucket type');
    const wire = (options as Partial<WireBucketOptions>)[WIRE];
    this.isWire = wire !== undefined;
    this.name = wire ? fromBytes(wire.name) : parseName(name, 'the bucket name');
    if (wire) checkLimit('nameBytesMax', this.name.length, 'the size of the bucket name');
    this.bucket = bucketId(this.type, this.name);
    this.names = { type: options.type ?? DEFAULT_TYPE, bucket: name };
    this.encoding = options.encoding ?? 'json';
    this.binary = options.binary ?? false;
    this.quota = options.quota as SharedQuota | undefined;
    this.derive = options.indexes;
  }

  /** Throws if the bucket's type does not exist. */
  get props(): BucketProps {
    return this.engine.control.catalog.settings(this.bucket).props;
  }

  /** The handle's `indexes` function, if it has one. */
  get deriver(): Deriver | undefined {
    const { derive, encoding } = this;
    return (this.#deriver ??= derive && {
      id: idOf(derive),
      derive: (value) => deriveFrom(derive, decodeValue(encoding, value)),
    });
  }

  /** The same bucket with nothing decoded. Derived indexes still see the values as this handle would. */
  raw(): Scope {
    const { derive, encoding } = this;
    const indexes =
      derive && ((bytes: unknown): ReturnType<typeof derive> => derive(decodeValue(encoding, bytes as Uint8Array)));
    const options: WireBucketOptions = {
      ...this.#options,
      encoding: 'buffer',
      binary: true,
      indexes,
      [WIRE]: { name: toBytes(this.name) },
    };
    const raw = new Scope(this.engine, toText(this.name), options);
    raw.#deriver = this.deriver;
    return raw;
  }

  address(key: unknown): Address {
    const bytes = parseKey(key);
    const partition = partitionOf(this.type, this.name, bytes, this.engine.control.placement.ringSize);
    return { bucket: this.bucket, id: this.bucket + bytes, key: bytes, partition };
  }

  /** Runs a get or a write once the quota allows, and times it. */
  async request<Result>(
    operation: 'get' | 'put' | 'delete',
    options: RequestSettings,
    work: (call: RequestContext) => Promise<Result>,
  ): Promise<Result> {
    const { engine, quota } = this;
    const call = engine.call(options);
    const startedAt = engine.control.lastRequestAt;
    try {
      if (quota) await quota.spend(operation === 'get' ? 'reads' : 'writes', 1, call);
      const result = await work(call);
      engine.meter.record(operation, this.names, startedAt);
      return result;
    } catch (error) {
      engine.meter.record(operation, this.names, startedAt, error);
      throw error;
    }
  }

  /** A key or name, as this handle returns them. */
  present(bytes: ByteString): Key {
    return toOutput(bytes, this.binary);
  }
}
