import { resolve } from 'node:path';
import type { OutputFlags } from './inspect-commands.js';
import { interruptible } from './signals.js';
import { withStore } from './store.js';
import { printable, withProgress, writeLines } from './terminal.js';
import { jsonLine } from './values.js';

export async function runBackup(dir: string, to: string, flags: OutputFlags): Promise<void> {
  let bytes = 0;
  await interruptible((signal) =>
    withStore(dir, flags, (store) =>
      withProgress((progress) =>
        // The process that shares a cluster may have another working directory. An empty path is left to be refused.
        store.backup(to && resolve(to), {
          signal,
          onProgress: ({ done, total }) => {
            bytes = done;
            progress(`${mebibytes(done)} of ${mebibytes(total)}`, done, total);
          },
        }),
      ),
    ),
  );
  await writeLines([flags.json ? jsonLine({ to, bytes }) : printable(`backed up ${mebibytes(bytes)} to ${to}`)]);
}

function mebibytes(bytes: number): string {
  return `${(Math.ceil((10 * bytes) / 2 ** 20) / 10).toFixed(1)} MiB`;
}
