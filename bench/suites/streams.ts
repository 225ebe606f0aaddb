import { openCluster } from 'ringdex';
import { runChild } from '../child.js';
import { latencyOf } from '../measure.js';
import type { Suite } from '../suite.js';
import type { Reading } from './streams-reader.js';

const reader = new URL('streams-reader.js', import.meta.url);
const streamCount = 40;
const bytesPerMegabyte = 1e6;

/** Many streams of values at once, against the same streams one after another. Each way has a process of its own. */
export const streams: Suite = ({ objects, withDirectory }) =>
  withDirectory(async (dir) => {
    const values = Math.ceil(objects / 5);
    await load(dir, values);
    const readings = new Map<string, Reading>();
    for (const way of ['in turn', 'at once']) readings.set(way, await runChild(reader, dir, way, streamCount, values));

    const inTurn = readings.get('in turn')!;
    const rows = Array.from(readings, ([way, { totalMs, peakBytes, firstRowsMs }]) => ({
      streams: way,
      'total ms': totalMs,
      'total / in turn': totalMs / inTurn.totalMs,
      'peak resident MB': peakBytes / bytesPerMegabyte,
      'extra MB': (peakBytes - inTurn.peakBytes) / bytesPerMegabyte,
      'first row, median ms': latencyOf(firstRowsMs).medianMs,
      'first row, longest ms': Math.max(...firstRowsMs),
    }));
    return [{ title: `${streamCount} streams of ${values.toLocaleString('en')} values`, rows }];
  });

/** An object's key, term and value all follow from its number, so that the reader checks rows without holding a model. */
async function load(dir: string, values: number): Promise<void> {
  await using cluster = await openCluster({ dir, sync: false });
  await cluster.bucket('values').putMany(
    Array.from({ length: values }, (_, number) => ({
      key: String(number),
      value: { number, text: `value ${number}` },
      indexes: { number_int: number },
    })),
  );
  // Otherwise the first reader would pay for replaying the logs.
  await cluster.compact();
}
