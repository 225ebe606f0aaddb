import type { Bucket } from '../../api/bucket-types.js';
import { ClusterHandle } from '../../api/cluster.js';
import type { Indexes } from '../../api/object-types.js';
import type { Rng } from '../rng.js';
import type { Harness } from '../harness.js';
import { failureOf, keysUpTo, scratchBucket } from './tools.js';

interface Named {
  readonly name: string;
}

const QUERY = { index: 'name_bin' };

/** An index is built a second time. If that fails, or changes its meaning, nothing may go on reading it as it was. */
export async function drillRebuild(harness: Harness, rng: Rng): Promise<void> {
  const bucket = scratchBucket(harness);
  for (const key of keysUpTo(5)) await bucket.put(key, { name: key, alias: key });
  const expectRefusal = async (call: Promise<unknown>, what: string): Promise<void> =>
    harness.expect((await failureOf(call)) === 'INVALID_INDEX', `${what} was not refused`);
  const withFunction = (indexes: (value: Named) => Indexes): Bucket<Named> =>
    new ClusterHandle(harness.modules).bucket(bucket.name, { indexes });

  switch (rng.pick(['path', 'function', 'job'] as const)) {
    case 'path':
      await bucket.put('odd', { name: 0.5 });
      for (const attempt of ['first', 'second']) {
        await expectRefusal(bucket.createIndex('name_bin', { path: 'name' }), `the ${attempt} build over a number`);
        await expectRefusal(bucket.query(QUERY), `a query after the ${attempt} build had failed`);
      }
      return;
    case 'function': {
      await withFunction(() => ({ name_bin: 'any' })).createIndex('name_bin');
      const flawed = withFunction(({ name }) => ({ name_bin: name === 'k3' ? (0.5 as never) : 'any' }));
      await expectRefusal(flawed.createIndex('name_bin'), 'a build with a flawed function');
      return expectRefusal(bucket.query(QUERY), 'a query after a rebuild had failed');
    }
    case 'job': {
      await bucket.createIndex('name_bin', { path: 'name' });
      const job = await bucket.deleteWhere(QUERY, { recordsPerSecond: 0.2, background: true });
      await harness.world.clock.sleep(1000);
      await bucket.dropIndex('name_bin');
      const { changed } = job.progress();
      await bucket.createIndex('name_bin', { path: 'alias' });
      await expectRefusal(job.done, 'a job whose index was declared anew');
      return harness.expect(job.progress().changed === changed, 'a job went on after its index had been declared anew');
    }
  }
}
