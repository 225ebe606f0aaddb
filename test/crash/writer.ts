// Writes until it is killed, printing "key version" after each acknowledgement.
import { writeSync } from 'node:fs';
import { openCluster } from 'ringdex';
import { keys, objectAt } from './workload.js';

const { options, versions, stopped, flapping, transfers } = JSON.parse(process.argv[2]);
const cluster = await openCluster(options);
const bucket = cluster.bucket('things');

async function writeForEver(key) {
  for (let version = versions[key] + 1; ; version++) {
    const object = objectAt(key, version);
    if (object === undefined) await bucket.delete(key);
    else await bucket.put(key, object.value, { indexes: object.indexes });
    // Synchronous, so that a kill can hide at most one write of each key from the parent.
    writeSync(1, `${key} ${version}\n`);
  }
}

async function flapForEver(node) {
  for (;;) {
    await cluster.stop(node);
    await cluster.bucket('other').putMany(keys.map((key) => ({ key, value: 0 })));
    await cluster.start(node);
    await cluster.settle();
  }
}

/** Joins and leaves, and dies in the middle, at the given count of transfer events. */
async function reshapeForEver() {
  let count = 0;
  cluster.on('transfer', () => ++count === transfers && process.kill(process.pid, 'SIGKILL'));
  for (;;) {
    await (cluster.ring.owners.includes('n6') ? cluster.leave('n6') : cluster.join('n6'));
    await cluster.settle();
  }
}

for (const node of stopped) await cluster.stop(node);
await Promise.all([...keys.map(writeForEver), ...flapping.map(flapForEver), transfers && reshapeForEver()]);
