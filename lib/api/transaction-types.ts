// The types of `cluster.transaction`.
import type * as objects from './object-types.js';
import type { Bucket, Operators, Update, UpdateOptions } from './bucket-types.js';

export type TransactionOptions = objects.RequestOptions;

/** What a transaction's function is given. It is good only until that run of the function ends. */
export interface Transaction {
  /** The same bucket, with the same encoding and `indexes` function, as this transaction sees it. */
  use<Value, Text extends objects.Key>(bucket: Bucket<Value, Text>): TransactionBucket<Value, Text>;
}

/** The transaction has the timeout and the signal, and the buckets' props give the quorums. */
export type TransactionUpdateOptions<Start> = Omit<UpdateOptions<Start>, keyof objects.WriteOptions>;

/** Its reads find the transaction's own writes. Nobody else sees those until all of them are committed. */
export interface TransactionBucket<Value = unknown, Text extends objects.Key = string> {
  /** A plain handle lacks this, so the compiler refuses one in its place. */
  readonly inTransaction: true;
  get(key: objects.Key): Promise<objects.BucketObject<Value, Text> | undefined>;
  getMany(keys: Iterable<objects.Key>): Promise<(objects.BucketObject<Value, Text> | undefined)[]>;
  put(
    key: objects.Key,
    value: Value,
    options?: objects.ContentOptions & objects.Conditions,
  ): Promise<objects.PutResult>;
  update<Path extends string = never, Unset extends string = never>(
    key: objects.Key,
    update: Operators<Value, Path, Unset>,
    options?: TransactionUpdateOptions<Partial<Value>>,
  ): Promise<objects.BucketObject<Value, Text>>;
  update<Path extends string = never, Unset extends string = never>(
    key: objects.Key,
    update: Update<Value, Path, Unset>,
    options?: TransactionUpdateOptions<Value>,
  ): Promise<objects.BucketObject<Value, Text>>;
  delete(key: objects.Key, options?: objects.Conditions): Promise<void>;
}
