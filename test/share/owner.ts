// Shares the directory that it is given until it is killed. Writes to the key 'held' are never delivered.
import { openCluster } from '../../lib/ringdex.js';

const cluster = await openCluster({ dir: process.argv[2], share: true, sync: false, ringSize: 8, timeoutMs: 600_000 });
const hold = cluster.faults.hold({ kind: 'put', bucket: 'things', key: 'held' });
void hold.reached().then(() => console.log('held'));
process.stdin.resume();
console.log('ready');
