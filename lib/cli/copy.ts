import type { PortableBucket } from '../api/portable-types.js';
import { connect } from '../riak/client.js';
import { copyBucket, type CopyResult, keepsSiblings } from '../riak/copy.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import { isOwned, openStore, type Store } from './store.js';
import { printable, withProgress } from './terminal.js';

export interface CopyFlags {
  readonly bucket: readonly string[];
  readonly type: string;
  readonly toType?: string;
  readonly concurrency: number;
  readonly timeoutMs: number;
  readonly leaveBehind?: boolean;
}

/** The source or the target. Only a directory has `cluster`. */
interface Side {
  readonly cluster?: Store;
  bucket(name: string, type: string): PortableBucket;
  close(): Promise<void>;
}

const isAddress = (store: string): boolean => store.includes('://');

export async function runCopy(from: string, to: string, flags: CopyFlags): Promise<void> {
  const { type, toType = type, timeoutMs } = flags;
  // A mistyped address would be taken for a directory and receive the copy, which would look like success.
  const mistyped = [from, to].find((store) => !isAddress(store) && /^riak:|^[^/\\]+:\d+$/.test(store));
  if (mistyped)
    throw invalidArgument(`${show(mistyped)} looks like an address: write riak://HOST:PORT, or ./ before a directory`);
  const source = await openSide(from, timeoutMs, false);
  let target: Side | undefined;
  try {
    target = to === from ? source : await openSide(to, timeoutMs, true);
    for (const name of flags.bucket) {
      const bucket = source.bucket(name, type);
      if (target.cluster) await prepareTarget(target.cluster, toType, name, bucket);
      const { copied, unchanged, leftBehind } = await copyWithProgress(bucket, target.bucket(name, toType), flags);
      const left = leftBehind
        ? `; left behind the expiry of ${leftBehind.expiries} and the places of ${leftBehind.places}`
        : '';
      process.stdout.write(`${printable(name)}: ${copied} copied, ${unchanged} unchanged${left}\n`);
    }
  } finally {
    await Promise.all([source.close(), target?.close()]);
  }
}

async function openSide(store: string, timeoutMs: number, mayCreate: boolean): Promise<Side> {
  if (isAddress(store)) {
    const riak = await connect(store, { consistency: 'eventual', timeoutMs });
    return { bucket: (name, type) => riak.bucket(name, { type }), close: () => riak.close() };
  }
  const { store: cluster } = await openStore(store, { timeoutMs, create: mayCreate ? {} : undefined });
  return { cluster, bucket: (name, type) => cluster.bucket(name, { type }), close: () => cluster.close() };
}

/** A missing type is made, and a bucket that holds nothing yet keeps siblings if its source does. */
async function prepareTarget(cluster: Store, type: string, name: string, source: PortableBucket): Promise<void> {
  const allowMult = await keepsSiblings(source);
  try {
    await cluster.bucketTypeProps(type);
  } catch (error) {
    if (!(error instanceof RingdexError) || error.code !== 'INVALID_ARGUMENT') throw error;
    if (!isOwned(cluster))
      throw invalidArgument(
        `the target has no bucket type ${show(type)}: only the process that has it open can make one`,
      );
    await cluster.createBucketType(type, { allowMult });
  }
  const bucket = cluster.bucket(name, { type, binary: true });
  if ((await bucket.props()).allowMult === allowMult) return;
  if ((await bucket.query({ index: '$bucket', limit: 1 })).rows.length === 0) await bucket.setProps({ allowMult });
}

function copyWithProgress(
  from: PortableBucket,
  to: PortableBucket,
  { concurrency, leaveBehind }: CopyFlags,
): Promise<CopyResult> {
  // There is no total, since counting would mean listing the bucket twice.
  return withProgress((progress) =>
    copyBucket(from, to, {
      concurrency,
      leaveBehind,
      onProgress: ({ copied, unchanged }) => progress(`${copied} copied, ${unchanged} unchanged`),
    }),
  );
}
