// Run by lifecycle.test.ts with a directory and a ring size. It never calls process.exit, so anything left running shows.
import { openCluster } from 'ringdex';

const [dir, ringSize] = process.argv.slice(2);

async function exercise() {
  await using cluster = await openCluster({ dir, ringSize: Number(ringSize), sync: false, timeoutMs: 600_000 });
  const bucket = cluster.bucket('things');
  const objects = Array.from({ length: 300 }, (_, n) => ({ key: `k${n}`, value: n, indexes: { n_int: n } }));
  await bucket.putMany(objects);
  await cluster.stop('n2');
  await bucket.putMany(objects.slice(0, 20));
  const { rows } = await bucket.query({ index: 'n_int' });

  // Left for close to clean up: a stream broken out of, a stream abandoned, and a catch-up under way.
  for await (const _row of bucket.stream({ index: 'n_int' })) break;
  await bucket.stream({ index: 'n_int' })[Symbol.asyncIterator]().next();
  await cluster.start('n2');
  return `${rows.length} rows`;
}

console.log(await exercise().catch((error) => error.code ?? error));
