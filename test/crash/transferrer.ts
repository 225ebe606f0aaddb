// Moves amounts between accounts until it is killed, printing the name of each transfer after its acknowledgement.
import { randomInt } from 'node:crypto';
import { writeSync } from 'node:fs';
import { openCluster } from 'ringdex';

const { dir, round, names } = JSON.parse(process.argv[2]);
const cluster = await openCluster({ dir });
const accounts = cluster.bucket('accounts');
const transfers = cluster.bucket('transfers');
// The writes of a commit reach the disk almost together. In every other round they are spread out, so that a kill parts them.
if (round % 2 === 1) cluster.faults.delay({ kind: 'put', bucket: 'transfers', ms: 10 });

async function transferForEver(caller) {
  for (let count = 0; ; count++) {
    const name = `<transfer ${round} ${caller} ${count}>`;
    const at = randomInt(names.length);
    const [from, to, cents] = [names[at], names[(at + randomInt(1, names.length)) % names.length], randomInt(1, 100)];
    await cluster.transaction(async (tx) => {
      await tx.use(accounts).update(from, { $inc: { cents: -cents } });
      await tx.use(accounts).update(to, { $inc: { cents } });
      await tx.use(transfers).put(name, { from, to, cents });
    });
    writeSync(1, `${name}\n`);
  }
}

await Promise.all(Array.from({ length: 8 }, (_, caller) => transferForEver(caller)));
