import { deriveFrom, type Deriver, idOf } from '../index/entries.js';
import { DEFAULT_TYPE } from '../metadata/catalog.js';
import type { Placement } from '../metadata/placement.js';
import type { ClusterTime } from '../metadata/time.js';
import { type Address, type BucketId, bucketId } from '../object/address.js';
import { type Context, decodeContext, encodeContext } from '../object/context.js';
import { byWallClock, type StoredObject } from '../object/record.js';
import { asEncoded, decodeValue, type Encoding, ENCODINGS } from '../object/value.js';
import { partitionOf } from '../ring/partition.js';
import { SharedQuota } from '../rpc/quota.js';
import { type ByteString, toOutput, toText } from '../util/bytes.js';
import { checkLimit } from '../util/limits.js';
import type { BucketOptions } from './bucket-types.js';
import { checkOptions, type Checks, parseKey, parseName } from './check.js';
import type { Key } from './object-types.js';
import * as is from './is.js';

const CHECKS: Checks = {
  type: is.checkedLater,
  encoding: is.oneOf(...ENCODINGS),
  binary: is.boolean,
  indexes: is.callable,
  quota: is.suchThat('made by cluster.quota()', (quota) => quota instanceof SharedQuota),
};

export interface BucketContextDeps {
  readonly clusterId: string;
  readonly placement: Pick<Placement, 'ringSize'>;
  readonly time: Pick<ClusterTime, 'offsetMs'>;
}

/** What one bucket handle stands for: the bucket, and the forms in which its user gives and gets things. */
export class BucketContext {
  readonly type: ByteString;
  readonly name: ByteString;
  readonly id: BucketId;
  /** The type and the name as the caller gave them. */
  readonly names: { readonly type: string; readonly bucket: string };
  readonly encoding: Encoding;
  readonly binary: boolean;
  /** Whether it is the context of a raw handle, which raw.ts describes. */
  readonly isRaw: boolean;
  readonly quota: SharedQuota | undefined;
  readonly derive: BucketOptions['indexes'];
  readonly #options: BucketOptions;
  #deriver: Deriver | undefined;

  /** A raw handle's name is `rawName`, and `name` is only what it shows. */
  constructor(
    private readonly deps: BucketContextDeps,
    name: string,
    options: BucketOptions,
    rawName?: ByteString,
  ) {
    checkOptions('bucket', options, CHECKS);
    this.#options = { ...options };
    this.type = parseName(options.type === undefined ? DEFAULT_TYPE : options.type, 'the bucket type');
    this.isRaw = rawName !== undefined;
    this.name = rawName ?? parseName(name, 'the bucket name');
    checkLimit('nameBytesMax', this.name.length, 'the size of the bucket name');
    this.id = bucketId(this.type, this.name);
    this.names = { type: options.type ?? DEFAULT_TYPE, bucket: name };
    this.encoding = options.encoding ?? 'json';
    this.binary = options.binary ?? false;
    this.quota = options.quota as SharedQuota | undefined;
    this.derive = options.indexes;
  }

  get ringSize(): number {
    return this.deps.placement.ringSize;
  }

  /** The handle's `indexes` function, if it has one. */
  get deriver(): Deriver | undefined {
    const { derive, encoding } = this;
    return (this.#deriver ??= derive && {
      id: idOf(derive),
      derive: (stored) => deriveFrom(derive, decodeValue(encoding, stored)),
    });
  }

  /** The same bucket with nothing decoded. Derived indexes still see the values as this handle would. */
  raw(): BucketContext {
    const { derive, encoding } = this;
    const indexes: typeof derive =
      derive && ((bytes) => derive(decodeValue(encoding, asEncoded(encoding, bytes as Uint8Array))));
    const options = { ...this.#options, encoding: 'buffer', binary: true, indexes } as const;
    const raw = new BucketContext(this.deps, toText(this.name), options, this.name);
    raw.#deriver = this.deriver;
    return raw;
  }

  address(key: unknown): Address {
    const bytes = parseKey(key);
    const partition = partitionOf(this.type, this.name, bytes, this.ringSize);
    return { bucket: this.id, id: this.id + bytes, key: bytes, partition };
  }

  /** A key or name, as this handle returns them. */
  present(bytes: ByteString): Key {
    return toOutput(bytes, this.binary);
  }

  /** Users see expiries by the wall clock, and the store keeps them by the cluster's time. */
  byWallClock(object: StoredObject): StoredObject {
    return byWallClock(object, this.deps.time.offsetMs);
  }

  encodeContext({ id }: Address, context: Context): string {
    return encodeContext(this.deps.clusterId, id, context);
  }

  decodeContext({ id }: Address, given: unknown, option: string): Context {
    return decodeContext(this.deps.clusterId, id, given, option);
  }
}
