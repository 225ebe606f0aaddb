import { join } from 'node:path';
import { Readable } from 'node:stream';
import { withDefaults } from '../../lib/api/cluster-options.js';
import { openOnMachine } from '../../lib/cluster/open.js';
import { exportDump } from '../../lib/dump/export.js';
import { restoreDump } from '../../lib/dump/restore.js';
import { EVERY_KEY } from '../../lib/index/condition.js';
import { bucketId } from '../../lib/object/address.js';
import { originsOf } from '../../lib/object/record.js';
import { plainSelection } from '../../lib/protocol/scan.js';
import { tempDir } from '../support/clusters.js';

export function exported(dir, options = {}) {
  return exportDump(dir, options, async (lines) => {
    const all = [];
    for await (const line of lines) all.push(line);
    return all;
  });
}

export const fileOf = (lines) => Buffer.from(`${lines.join('\n')}\n`);

export async function restored(bytes, options = {}, dir = join(tempDir(), 'restored')) {
  return { dir, ...(await restoreDump(dir, Readable.from(bytes), options)) };
}

/** Changes a line as a user would, who must take its checksum out. */
export function edited(line, change) {
  const { crc: _, ...value } = JSON.parse(line);
  change(value);
  return JSON.stringify(value);
}

/** Every object as the store holds it, without its sequence numbers. No code of the dump's reads these. */
export async function recordsIn(dir) {
  const location = { dir, nodeDirs: {}, vet: () => {}, resumesJobs: false };
  const { catalog, executor, requests, lifecycle } = await openOnMachine(location, 1, withDefaults({ sync: false }));
  const records = new Map();
  for (const type of catalog.typeNames) {
    for (const name of await executor.listBuckets(requests.begin(), type)) {
      const selection = plainSelection(bucketId(type, name), EVERY_KEY);
      const cursor = executor.open(requests.begin(), selection, {}, { output: 'objects' });
      for (const row of await cursor.take(Infinity)) {
        const { generation, siblings } = cursor.takeObject(row);
        const plain = siblings.map((one) => ({
          ...one,
          seqNo: 0,
          value: Buffer.from(one.value).toString('hex'),
          attributes: one.attributes ?? [],
          origins: [...originsOf(one).values()],
        }));
        records.set(`${type} ${name} ${row}`, { generation, siblings: plain });
      }
    }
  }
  await lifecycle.close();
  return records;
}
