/// <reference lib="esnext.disposable" preserve="true" />
import type { Key, PortableBucket, PortableBucketOptions } from '../../api/portable-types.js';

export interface ConnectOptions {
  /** Required, so that nobody gives up `'current'` unawares: Riak's queries can miss acknowledged writes. */
  readonly consistency: 'eventual';
  /** How many requests may be under way at once, and so how many connections each host may get. The default is 16. */
  readonly poolSize?: number | undefined;
  /** For each request of a call that has no `timeoutMs` of its own. The default is 5,000. */
  readonly timeoutMs?: number | undefined;
}

type Binary = { readonly binary: true };
type Textual = { readonly binary?: false | undefined };
type Utf8 = { readonly encoding: 'utf8' };
type Raw = { readonly encoding: 'buffer' };

export interface RiakClient extends AsyncDisposable {
  /** A handle costs nothing, and a bucket needs no creating. */
  bucket<Value extends string = string>(
    name: string,
    options: PortableBucketOptions<Value> & Textual & Utf8,
  ): PortableBucket<Value>;
  bucket<Value extends string = string>(
    name: string,
    options: PortableBucketOptions<Value> & Binary & Utf8,
  ): PortableBucket<Value, Uint8Array>;
  bucket<Value extends Uint8Array = Uint8Array>(
    name: string,
    options: PortableBucketOptions<Value> & Textual & Raw,
  ): PortableBucket<Value>;
  bucket<Value extends Uint8Array = Uint8Array>(
    name: string,
    options: PortableBucketOptions<Value> & Binary & Raw,
  ): PortableBucket<Value, Uint8Array>;
  bucket<Value = unknown>(name: string, options?: PortableBucketOptions<Value> & Textual): PortableBucket<Value>;
  bucket<Value = unknown>(
    name: string,
    options: PortableBucketOptions<Value> & Binary,
  ): PortableBucket<Value, Uint8Array>;
  bucket<Value = unknown>(name: string, options?: PortableBucketOptions<Value>): PortableBucket<Value, Key>;

  /** Lets the gets and writes under way finish, fails open queries with `CLOSED`, and closes the connections. */
  close(): Promise<void>;
}
