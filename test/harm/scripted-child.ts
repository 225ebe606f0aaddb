// Runs one of a few scripts on a new cluster, and then dies of SIGKILL.
import { readFileSync, watch, writeSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { decodeState } from '../../lib/metadata/format.js';
import { copyFiles } from './history.js';
import { items } from './items.js';

const { script, dir, backup, options } = JSON.parse(process.argv[2]);
const cluster = await openCluster({ dir, seed: 1, ...options });
const bucket = cluster.bucket('b');

async function putInTurn(some) {
  for (const { key, value, indexes } of some) await bucket.put(key, value, { indexes });
}

const SCRIPTS = {
  /** Copies n1's directory to `backup` on the way. */
  async deletes() {
    await bucket.putMany(items.slice(0, 500));
    copyFiles(join(dir, 'n1'), backup);
    await bucket.putMany(items.slice(500, 1000));
    await Promise.all(items.slice(0, 200).map(({ key }) => bucket.delete(key)));
    await cluster.settle();
  },

  async tables() {
    await bucket.putMany(items.slice(0, 1000));
    await cluster.compact();
    await bucket.putMany(items.slice(1000));
  },

  /** Puts 20 objects in a table, and 40 in the log. */
  async tail() {
    await putInTurn(items.slice(0, 20));
    await cluster.compact();
    await putInTurn(items.slice(20, 60));
  },

  /** Puts 40 objects, and then idles until the cluster has noted that many batches in its control file. */
  async idle() {
    await putInTurn(items.slice(0, 40));
    const isNoted = () => decodeState(readFileSync(join(dir, 'ringdex.control'))).members[0].batches > 40;
    await new Promise<void>((resolve) => {
      watch(dir, () => isNoted() && resolve());
      if (isNoted()) resolve();
    });
  },

  /** Fills several logs, and prints a line after each acknowledgement. */
  async rotations() {
    for (const { key } of items.slice(0, 40)) {
      await bucket.put(key, 'x'.repeat(30_000));
      writeSync(1, 'acknowledged\n');
    }
  },
};

await SCRIPTS[script]();
process.kill(process.pid, 'SIGKILL');
