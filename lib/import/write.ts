// Stores the rows of a checked file in a bucket.
import type { Bucket, Cluster } from '../ringdex.js';
import { RingdexError, show } from '../util/errors.js';
import type { CheckedFile } from './checked-file.js';
import type { BadRow } from './types.js';

export interface WriteOptions {
  readonly bucket: string;
  readonly type: string;
  /** Whether a row may replace an object that the bucket already has. */
  readonly replace: boolean;
  /** Called for each row that the bucket refuses, as a unique index may. If it throws, the import stops. */
  readonly onBadRow: (row: BadRow) => void;
  readonly onProgress: (written: number) => void;
}

export interface Written {
  readonly written: number;
  readonly replaced: number;
  readonly failed: number;
}

export async function writeRows(
  file: CheckedFile,
  store: Pick<Cluster, 'bucket'>,
  options: WriteOptions,
): Promise<Written> {
  const bucket = store.bucket(options.bucket, { type: options.type });
  // What the bucket already holds need not be JSON, so it is read as bytes.
  const existing = store.bucket(options.bucket, { type: options.type, encoding: 'buffer' });
  const isEmpty = (await bucket.query({ index: '$bucket', limit: 1 })).rows.length === 0;
  if (!isEmpty && !options.replace) await checkKeysAreFree(file, existing);
  let replaced = 0;
  const lines = new WeakMap<object, number>();
  async function* items(): AsyncGenerator<{ key: string; value: unknown; context: string | undefined }> {
    for await (const batch of file.batches()) {
      const old = isEmpty || !options.replace ? [] : await existing.getMany(batch.map(({ key }) => key));
      for (const [at, { key, value, line }] of batch.entries()) {
        // With the old object's context, a bucket that keeps siblings replaces it too.
        const item = { key, value, context: old[at]?.context };
        if (old[at]) replaced += 1;
        lines.set(item, line);
        yield item;
      }
    }
  }
  const { written, failed } = await bucket.putMany(items(), {
    onProgress: (progress) => options.onProgress(progress.written),
    onError: (error, item) => {
      if ('context' in item && item.context !== undefined) replaced -= 1;
      options.onBadRow({ line: lines.get(item)!, problem: error.message });
    },
  });
  return { written, replaced, failed };
}

async function checkKeysAreFree(file: CheckedFile, bucket: Bucket<Uint8Array>): Promise<void> {
  for await (const batch of file.batches()) {
    const taken = (await bucket.getMany(batch.map(({ key }) => key))).find((object) => object !== undefined);
    if (!taken) continue;
    throw new RingdexError(
      'CONFLICT',
      `nothing was imported, since rows are keyed by their number and the bucket already has the key ${show(taken.key)}: give --key FIELD, --key-prefix TEXT to add the rows, or --replace`,
    );
  }
}
