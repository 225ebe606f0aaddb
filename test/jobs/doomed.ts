// Starts a job, changes the ring under it, and dies by SIGKILL in the middle of a batch. It prints the job's id.
import { writeSync } from 'node:fs';
import { openCluster } from 'ringdex';

const cluster = await openCluster({ dir: process.argv[2], sync: false, transferBatch: 8 });
const bucket = cluster.bucket('things');
const underWay = cluster.faults.hold({ kind: 'put', after: 60 });
const job = await bucket.updateWhere(
  { index: 'n_int', gte: 0 },
  { $inc: { n: 1000 } },
  { recordsPerSecond: 200, background: true },
);
writeSync(1, `${job.id}\n`);
await underWay.reached();
await cluster.join('n6');
await cluster.leave('n1');
const later = cluster.faults.hold({ kind: 'put', phase: 'reply', after: 100 });
underWay.heal();
await later.reached();
process.kill(process.pid, 'SIGKILL');
