import { isDeepStrictEqual } from 'node:util';
import type { Rng } from '../rng.js';
import type { Harness } from '../harness.js';
import { failureOf, keysUpTo, scratchBucket } from './tools.js';

/**
 * Declares an index on a field in which writers have put terms of their own. The build must take them over if they agree
 * with the values, and otherwise fail and leave the field as it was. Either way, no writer's term may be erased.
 */
export async function drillDeclaration(harness: Harness, rng: Rng): Promise<void> {
  const bucket = scratchBucket(harness);
  const keys = keysUpTo(rng.between(3, 14));
  const dissenter = rng.chance(0.5) ? rng.pick(keys) : undefined;
  const tagged = keys.filter((key, at) => at === 0 || key === dissenter || rng.chance(0.5));
  const termOf = (key: string): string => (key === dissenter ? `${key}?` : key);
  const expectRows = async (due: readonly string[], term: (key: string) => string, when: string): Promise<void> => {
    const { rows } = await bucket.query({ index: 'name_bin' });
    const found = rows.map((row) => `${row.key} ${row.term}`);
    harness.expect(
      isDeepStrictEqual(found.sort(), due.map((key) => `${key} ${term(key)}`).sort()),
      `an index was wrong ${when}`,
    );
  };
  for (const key of keys)
    await bucket.put(key, { name: key }, tagged.includes(key) ? { indexes: { name_bin: termOf(key) } } : {});

  const { context } = (await bucket.get(tagged[0]!)) ?? {};
  if (!context) return harness.report('lost-write', 'a get missed a key of the drill');
  const erasure = await failureOf(bucket.put(tagged[0]!, { name: tagged[0] }, { context }));
  harness.expect(erasure === 'INVALID_INDEX', 'a put with a context and no indexes was allowed to erase entries');

  const failure = await failureOf(bucket.createIndex('name_bin', { path: 'name', lookup: rng.chance(0.5) }));
  harness.expect(
    failure === (dissenter && 'INVALID_INDEX'),
    `a build over writers' terms ended with ${failure ?? 'success'}`,
  );
  if (failure) return expectRows(tagged, termOf, 'after its build had failed');
  await expectRows(keys, (key) => key, 'after its build');
  await bucket.dropIndex('name_bin');
  await expectRows(tagged, termOf, 'after it was dropped');
}
