// Reads 100 values through each of many iterators, and prints how many megabytes the process grew by outside the heap.
import { NodeDirectory } from '../../lib/runtime/node-directory.js';
import { Watchdog } from '../../lib/runtime/watchdog.js';

const [dir, valueBytes, rounds] = process.argv.slice(2);
const store = await new NodeDirectory('n1', dir, new Watchdog(5000)).openStore(true, 2 ** 24);
const batch = Array.from({ length: 100 }, (_, at) => ({ key: `k${at}`, value: 'x'.repeat(Number(valueBytes)) }));
await store.write(batch, false);
const read = () => store.readText({ gte: 'k', lt: 'l' }, { countMax: 200, bytesMax: 2 ** 21 });
const nativeBytes = ({ rss, heapTotal } = process.memoryUsage()) => rss - heapTotal;
const before = nativeBytes();
let peak = before;
for (let round = 0; round < Number(rounds); round++) {
  await Promise.all(Array.from({ length: 6 }, read));
  peak = Math.max(peak, nativeBytes());
}
await store.close();
console.log(Math.round((peak - before) / 1e6));
