import type { OutputFlags } from './inspect-commands.js';
import { interruptible } from './signals.js';
import { withStore } from './store.js';
import { outputTable } from './table.js';
import { complain, withProgress, writeLines } from './terminal.js';
import { type Fields, jsonLine } from './values.js';

export interface BucketsFlags extends OutputFlags {
  readonly type?: string;
  readonly count?: boolean;
}

export async function runBuckets(dir: string, flags: BucketsFlags): Promise<void> {
  const rows: Fields[] = [];
  await interruptible((signal) =>
    withStore(dir, flags, (store) =>
      withProgress(async (progress) => {
        for (const type of flags.type === undefined ? await store.listBucketTypes() : [flags.type]) {
          for (const bucket of await store.listBuckets({ type, signal })) {
            progress(`reading ${bucket}`);
            const handle = store.bucket(bucket, { type });
            const objects = flags.count ? await handle.count({ index: '$bucket', signal }) : undefined;
            rows.push({ type, bucket, objects });
          }
        }
      }),
    ),
  );
  if (rows.length === 0 && process.stdout.isTTY) complain('no bucket holds an object');
  await writeLines(flags.json ? rows.map(jsonLine) : outputTable(rows.map((row) => Object.entries(row))));
}
