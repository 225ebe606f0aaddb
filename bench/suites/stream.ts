import { openCluster } from 'ringdex';
import { runChild } from '../child.js';
import type { Settings, Table } from '../suite.js';
import type { Peak } from './stream-reader.js';

const reader = new URL('stream-reader.js', import.meta.url);
const rowsPerObject = 100;
const bytesPerMegabyte = 1e6;

/** The peak memory of streaming a whole index, against that of streaming a hundredth of it. */
export function stream(settings: Settings): Promise<Table[]> {
  const objects = Math.ceil(settings.objects / 10);
  return settings.withDirectory(async (dir) => {
    await load(dir, objects);
    const counts = [objects, objects * rowsPerObject];
    const peaks: Peak[] = [];
    for (const count of counts) peaks.push(await runChild<Peak>(reader, dir, objects, count));

    const total = (peak?: Peak): number => (peak ? peak.heapBytes + peak.bufferBytes : NaN);
    const rows = peaks.map((peak) => ({
      rows: peak.rows.toLocaleString('en'),
      'peak heap MB': peak.heapBytes / bytesPerMegabyte,
      'peak buffers MB': peak.bufferBytes / bytesPerMegabyte,
      'growth of both MB': (total(peak) - total(peaks[0])) / bytesPerMegabyte,
    }));
    return [{ title: 'Memory while streaming', rows }];
  });
}

/** Term t belongs to key t mod `objects`, so that the reader checks rows without holding a model. */
async function load(dir: string, objects: number): Promise<void> {
  const cluster = await openCluster({ dir, sync: false });
  try {
    await cluster.bucket<number>('rows').putMany(
      Array.from({ length: objects }, (_, object) => ({
        key: String(object),
        value: object,
        indexes: {
          row_int: Array.from({ length: rowsPerObject }, (_, lap) => lap * objects + object),
        },
      })),
    );
  } finally {
    await cluster.close();
  }
}
