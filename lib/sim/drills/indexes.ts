// Drills that declare, rebuild and drop indexes.
import { isDeepStrictEqual } from 'node:util';
import type { Bucket } from '../../api/bucket-types.js';
import type { Indexes } from '../../api/object-types.js';
import type { Harness } from '../harness.js';
import type { Rng } from '../rng.js';
import { failureOf, keysUpTo, scratchBucket } from './tools.js';

/**
 * Declares an index on a field in which writers have put terms of their own. The build must take them over if they agree
 * with the values, and otherwise fail and leave the field as it was. Either way, no writer's term may be erased.
 */
export async function drillDeclaration(harness: Harness, rng: Rng): Promise<void> {
  const bucket = scratchBucket(harness);
  const keys = keysUpTo(rng.between(3, 14));
  const mismatchedKey = rng.chance(0.5) ? rng.pick(keys) : undefined;
  const tagged = keys.filter((key, at) => at === 0 || key === mismatchedKey || rng.chance(0.5));
  const termOf = (key: string): string => (key === mismatchedKey ? `${key}?` : key);
  const expectRows = async (due: readonly string[], term: (key: string) => string, when: string): Promise<void> => {
    const { rows } = await bucket.query({ index: 'name_bin' });
    const found = rows.map((row) => `${row.key} ${row.term}`);
    const dueRows = due.map((key) => `${key} ${term(key)}`);
    harness.expect(isDeepStrictEqual(found.sort(), dueRows.sort()), `an index was wrong ${when}`);
  };
  for (const key of keys)
    await bucket.put(key, { name: key }, tagged.includes(key) ? { indexes: { name_bin: termOf(key) } } : {});

  const { context } = (await bucket.get(tagged[0]!)) ?? {};
  if (!context) return harness.report('lost-write', 'a get missed a key of the drill');
  const erasure = await failureOf(bucket.put(tagged[0]!, { name: tagged[0] }, { context }));
  harness.expect(erasure === 'INVALID_INDEX', 'a put with a context and no indexes was allowed to erase entries');

  const failure = await failureOf(bucket.createIndex('name_bin', { path: 'name', lookup: rng.chance(0.5) }));
  const expected = mismatchedKey && 'INVALID_INDEX';
  harness.expect(failure === expected, `a build over writers' terms ended with ${failure ?? 'success'}`);
  if (failure) return expectRows(tagged, termOf, 'after its build had failed');
  await expectRows(keys, (key) => key, 'after its build');
  await bucket.dropIndex('name_bin');
  await expectRows(tagged, termOf, 'after it was dropped');
}

interface Named {
  readonly name: string;
}

const QUERY = { index: 'name_bin' };

/** Builds an index a second time. If that fails, or changes its meaning, nothing may go on reading the old index. */
export async function drillRebuild(harness: Harness, rng: Rng): Promise<void> {
  const bucket = scratchBucket(harness);
  for (const key of keysUpTo(5)) await bucket.put(key, { name: key, alias: key });
  const expectRefusal = async (call: Promise<unknown>, what: string): Promise<void> =>
    harness.expect((await failureOf(call)) === 'INVALID_INDEX', `${what} was not refused`);
  const withFunction = (indexes: (value: Named) => Indexes): Bucket<Named> =>
    harness.unrecorded.bucket(bucket.name, { indexes });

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
      await harness.clock.sleep(1000);
      await bucket.dropIndex('name_bin');
      const { changed } = job.progress();
      await bucket.createIndex('name_bin', { path: 'alias' });
      await expectRefusal(job.done, 'a job whose index was declared anew');
      return harness.expect(job.progress().changed === changed, 'a job went on after its index had been declared anew');
    }
  }
}
