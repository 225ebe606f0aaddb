import type { Encoding } from '../../api/bucket-types.js';
import { parseName } from '../../api/check.js';
import type { PortableBucketOptions, PortableGetOptions } from '../../api/portable-types.js';
import { type BucketId, bucketId } from '../../object/address.js';
import { asEncoded, decodeValue } from '../../object/value.js';
import { type ByteString, fromBytes, toBytes, toText } from '../../util/bytes.js';
import { invalidArgument, show } from '../../util/errors.js';
import { openToken, sealToken } from '../../util/token.js';
import type { Decoded } from '../pb/schema.js';
import { checkPortable, encodeQuorum, unsupported } from './options.js';
import type { Pool } from './pool.js';
import type { CallTimer } from './timer.js';

const DEFAULT_TYPE = 'default';

/** The state behind a `RemoteBucket`: which bucket on Riak it is, and how the handle encodes keys and values. */
export class RemoteContext {
  readonly type: ByteString;
  readonly name: ByteString;
  readonly id: BucketId;
  /** The fields that name the bucket in a request. */
  readonly where: { readonly bucket: Uint8Array; readonly type: Uint8Array | undefined };
  readonly encoding: Encoding;
  readonly binary: boolean;
  readonly derive: PortableBucketOptions['indexes'];

  constructor(
    readonly pool: Pool,
    /** The bucket types that are known to index their objects, shared by a client's handles. */
    private readonly indexedTypes: Set<ByteString>,
    name: string,
    options: PortableBucketOptions,
  ) {
    checkPortable('bucket', options);
    this.type = parseName(options.type === undefined ? DEFAULT_TYPE : options.type, 'the bucket type');
    this.name = parseName(name, 'the bucket name');
    this.id = bucketId(this.type, this.name);
    this.where = { bucket: toBytes(this.name), type: this.type === DEFAULT_TYPE ? undefined : toBytes(this.type) };
    this.encoding = options.encoding ?? 'json';
    this.binary = options.binary ?? false;
    this.derive = options.indexes;
  }

  /** The same bucket with nothing decoded. Derived indexes still see the values as this handle would. */
  raw(): RemoteContext {
    const { derive, encoding } = this;
    const indexes =
      derive &&
      ((bytes: unknown): ReturnType<typeof derive> =>
        derive(decodeValue(encoding, asEncoded(encoding, bytes as Uint8Array))));
    const options = { type: toText(this.type), encoding: 'buffer', binary: true, indexes } as const;
    return new RemoteContext(this.pool, this.indexedTypes, toText(this.name), options);
  }

  /** Gets a key's live siblings, without the tombstones that Riak keeps among them. */
  async fetch(
    key: ByteString,
    timer: CallTimer,
    { r, pr, head }: Pick<PortableGetOptions, 'r' | 'pr'> & { readonly head?: true },
  ): Promise<{ contents: Decoded<'Content'>[]; vclock: Uint8Array | undefined }> {
    const message = { ...this.where, key: toBytes(key), r: encodeQuorum(r), pr: encodeQuorum(pr), head };
    const { content, vclock } = await this.pool.call('Get', message, timer);
    return { contents: content.filter(({ deleted }) => !deleted), vclock };
  }

  async props(timer: CallTimer): Promise<Decoded<'Props'>> {
    return (await this.pool.call('GetProps', this.where, timer)).props;
  }

  /** Throws if the bucket type takes entries and never indexes them. That cannot change, so Riak is asked only once. */
  async checkIndexed(timer: CallTimer): Promise<void> {
    if (this.type === DEFAULT_TYPE || this.indexedTypes.has(this.type)) return;
    const { consistent, writeOnce } = await this.props(timer);
    if (consistent || writeOnce) {
      const why = `it does not index a ${consistent ? 'strongly consistent' : 'write_once'} bucket`;
      throw unsupported(`an index in the bucket type ${show(toText(this.type))}`, why);
    }
    this.indexedTypes.add(this.type);
  }

  /** A context is tied to its key, because another key's vclock would discard siblings that nobody has read. */
  contextOf(key: ByteString, vclock: Uint8Array | undefined): string {
    return sealToken(`riak${this.id}${key}`, vclock ? fromBytes(vclock) : '');
  }

  /** Returns undefined for a context that has seen no sibling. */
  vclockOf(key: ByteString, context: unknown): Uint8Array | undefined {
    const opened = openToken(`riak${this.id}${key}`, context);
    if (opened === 'damaged') throw invalidArgument('context must be a context exactly as a get or put returned it');
    if (opened === 'foreign') throw invalidArgument('context was read from another key, bucket or cluster');
    return opened.payload === '' ? undefined : toBytes(opened.payload);
  }
}
