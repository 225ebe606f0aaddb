/// <reference lib="esnext.disposable" preserve="true" />
import type * as cluster from '../cluster/types.js';
import type {
  BucketRef,
  CorruptOptions,
  CrashOptions,
  DiskRule,
  Fault,
  HoldFault,
  MessageRule,
  WriteRule,
} from '../faults/types.js';
import type { Job } from '../jobs/types.js';
import type { BucketProps } from '../metadata/types.js';
import type { Quota, QuotaOptions } from '../rpc/types.js';
import type { ClusterEvents, RepairResult } from '../runtime/telemetry.js';
import type { Bucket, BucketOptions } from './bucket-types.js';
import type { Key, RequestOptions } from './object-types.js';
import type { ActiveQuery } from './query-types.js';
import type { Transaction, TransactionOptions } from './transaction-types.js';

export interface OnDisk {
  readonly dir: string;
  /** A directory for some nodes' stores, such as one on another disk, in place of `dir/<node>`. Give it at each open. */
  readonly nodeDirs?: Readonly<Record<string, string>> | undefined;
  /** Lets other processes of the same user reach the cluster, with `attach` or the `ringdex` command. */
  readonly share?: boolean | undefined;
  /** The wall clock has jumped and is now right: stop warning of it. No expiry moves. */
  readonly acceptClock?: boolean | undefined;
  /** Open without the control file and half of the nodes, although those may hold later writes. */
  readonly acceptLoss?: boolean | undefined;
  readonly memory?: false | undefined;
}

export interface InMemory {
  readonly memory: true;
  readonly dir?: undefined;
  readonly nodeDirs?: undefined;
  readonly share?: false | undefined;
}

export type ClusterOptions = cluster.ClusterShape & cluster.ClusterSettings & (OnDisk | InMemory);

/** It prints as a table. */
export interface Ring {
  readonly size: number;
  /** Goes up with each change of owners. */
  readonly version: number;
  /** `owners[v]` is vnode v's node. */
  readonly owners: readonly string[];
  toString(): string;
}

export type WaitOptions = Pick<RequestOptions, 'timeoutMs' | 'signal'>;

export interface ListBucketsOptions extends RequestOptions {
  readonly type?: string | undefined;
}

type Binary = { readonly binary: true };
type Textual = { readonly binary?: false | undefined };
type Utf8 = { readonly encoding: 'utf8' };
type Raw = { readonly encoding: 'buffer' };

export interface Cluster extends AsyncDisposable {
  /** A handle costs nothing, and a bucket needs no creating. */
  bucket<Value extends string = string>(name: string, options: BucketOptions<Value> & Textual & Utf8): Bucket<Value>;
  bucket<Value extends string = string>(
    name: string,
    options: BucketOptions<Value> & Binary & Utf8,
  ): Bucket<Value, Uint8Array>;
  bucket<Value extends Uint8Array = Uint8Array>(
    name: string,
    options: BucketOptions<Value> & Textual & Raw,
  ): Bucket<Value>;
  bucket<Value extends Uint8Array = Uint8Array>(
    name: string,
    options: BucketOptions<Value> & Binary & Raw,
  ): Bucket<Value, Uint8Array>;
  bucket<Value = unknown>(name: string, options?: BucketOptions<Value> & Textual): Bucket<Value>;
  bucket<Value = unknown>(name: string, options: BucketOptions<Value> & Binary): Bucket<Value, Uint8Array>;
  bucket<Value = unknown>(name: string, options?: BucketOptions<Value>): Bucket<Value, string | Uint8Array>;
  /**
   * Runs a function whose reads and writes, of any keys, take effect at one moment or not at all. After a conflict the
   * function runs again, so it should have no other effects. If it throws, so does this, with nothing written.
   * @example
   * await cluster.transaction(async (tx) => {
   *   await tx.use(users).update('ann', { $inc: { age: -1 } });
   *   await tx.use(users).update('bob', { $inc: { age: 1 } });
   * });
   */
  transaction<Result>(work: (tx: Transaction) => Result, options?: TransactionOptions): Promise<Awaited<Result>>;
  /** The buckets of one type that hold an object. */
  listBuckets(options?: ListBucketsOptions): Promise<string[]>;
  /** The same call again does nothing. */
  createBucketType(name: string, props: Partial<BucketProps> & Pick<BucketProps, 'allowMult'>): Promise<void>;
  updateBucketType(name: string, props: Partial<BucketProps>): Promise<void>;
  /** The names of all types, `'default'` among them. */
  listBucketTypes(): Promise<string[]>;
  bucketTypeProps(name: string): Promise<BucketProps>;

  /** Makes a limit on speed, to pass to `bucket`. */
  quota(options: QuotaOptions): Quota;
  /** The queries, streams and counts that have begun and not ended. */
  activeQueries(): ActiveQuery[];
  /** The running jobs, resumed ones too, and those that were interrupted before this opening and could not resume. */
  jobs(): Job[];
  metrics(): cluster.Metrics;

  readonly ring: Ring;
  status(): cluster.ClusterStatus;
  /** Stops a node cleanly. Writes go to fallbacks until it is back. */
  stop(node: string): Promise<void>;
  /** Resolves once the node is running. It then catches up in the background. */
  start(node: string): Promise<void>;
  start(node: string, options: cluster.StartOptions): Promise<void>;
  /** Adds a node. Like the other membership calls, it resolves once the change is recorded; data then moves in the background. */
  join(node: string, options?: cluster.ChangeOptions): Promise<cluster.RingChange>;
  /** Hands a node's vnodes to the others, and then drops it and its store. */
  leave(node: string, options?: cluster.ChangeOptions): Promise<cluster.RingChange>;
  /** Hands a node's vnodes to a new node, and then drops it and its store. */
  replace(old: string, node: string, options?: cluster.ChangeOptions): Promise<cluster.RingChange>;
  /** Drops a dead node at once. Its vnodes are rebuilt from replicas. */
  remove(node: string, options?: cluster.RemoveOptions): Promise<cluster.RingRemoval>;
  /** Resolves once transfers and catch-up are done, but for that of stopped nodes. Rejects, saying why, if they cannot be. */
  settle(options?: WaitOptions): Promise<void>;
  /** Compares the running replicas, checks entries against objects both ways, and mends what differs. */
  repair(options?: WaitOptions): Promise<RepairResult>;
  /** Reaps what can be reaped, and gives the space back now rather than in time. */
  compact(): Promise<void>;
  /** Copies the cluster as it is at one moment to a new or empty directory, which then opens as a cluster. */
  backup(dir: string, options?: cluster.BackupOptions): Promise<void>;

  readonly faults: Faults;

  on<Name extends keyof ClusterEvents>(event: Name, listener: (event: ClusterEvents[Name]) => void): this;
  /** Like `on`, for the next such event only. */
  once<Name extends keyof ClusterEvents>(event: Name, listener: (event: ClusterEvents[Name]) => void): this;
  off<Name extends keyof ClusterEvents>(event: Name, listener: (event: ClusterEvents[Name]) => void): this;

  /** Heals every fault, lets the gets and writes under way finish, fails open queries with `CLOSED`, and frees the directory. */
  close(): Promise<void>;
}

/** Faults act between the nodes, on their files and on time. They never cut off the control plane. */
export interface Faults {
  /**
   * Makes puts, updates and deletes fail at once with `TIMEOUT` and the outcome `'unknown'`.
   * @example cluster.faults.failWrite({ bucket: 'accounts', key: 'ann', applied: true, times: 1 });
   */
  failWrite(rule?: WriteRule): Fault;
  drop(rule?: MessageRule): Fault;
  delay(rule: MessageRule & { readonly ms: number }): Fault;
  /** Delivers twice: the second time at once, or after `ms`. */
  duplicate(rule?: MessageRule & { readonly ms?: number | undefined }): Fault;
  /** Keeps messages until they are stepped. Healing delivers the rest. */
  hold(rule?: MessageRule): HoldFault;
  /** Drops what travels between groups; with `oneWay`, only from an earlier group to a later one. Other nodes reach all. */
  partition(groups: readonly (readonly string[])[], options?: { readonly oneWay?: boolean | undefined }): Fault;
  /** Holds all of a node's messages, as if its process were suspended. */
  pause(node: string): Fault;
  /** Moves a node's clock. */
  skew(node: string, ms: number): Fault;
  /** Moves the control plane's wall clock. Healing moves it back. */
  jumpClock(ms: number): Fault;
  /** Blocks the whole process, the caller included, and returns after `ms`. */
  stall(ms: number): Fault;
  disk(node: string, rule: DiskRule): Fault;
  /** Fails writes of the control file. */
  controlFile(rule: DiskRule): Fault;
  /** Kills a node without telling anyone. Only `cluster.start` brings it back. */
  crash(node: string, options?: CrashOptions): Promise<Fault>;
  /** Damages what one node holds of a key. Only a repair or a rebuild undoes that. */
  corrupt(bucket: BucketRef, key: Key, options: CorruptOptions): Promise<Fault>;
  healAll(): void;
}
