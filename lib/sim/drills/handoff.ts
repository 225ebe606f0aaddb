import type { Rng } from '../rng.js';
import { HEALING_MS } from '../healing.js';
import type { Harness } from '../harness.js';
import { keysUpTo, scratchBucket } from './tools.js';

/** A read is held on its way to vnodes that are then handed to a new node. It must not believe their empty answers. */
export async function drillHandoff(harness: Harness, rng: Rng): Promise<void> {
  const { cluster } = harness;
  const bucket = scratchBucket(harness, 'handoff');
  const keys = keysUpTo(12);
  await bucket.createIndex('name_bin', { path: 'name', lookup: rng.chance(0.7) });
  await bucket.putMany(keys.map((key) => ({ key, value: { name: key } })));
  await cluster.settle({ timeoutMs: HEALING_MS });

  const patient = { timeoutMs: 100 * HEALING_MS };
  const look = rng.pick(['get', 'scan', 'scan'] as const);
  const isFound = async (key: string): Promise<boolean> =>
    look === 'get'
      ? (await bucket.get(key, { r: 1, ...patient })) !== undefined
      : (await bucket.query({ index: 'name_bin', eq: key, ...patient })).rows.length === 1;
  const reads = cluster.faults.hold({ kind: look });
  const handOff = async (): Promise<void> => {
    await cluster.join('newcomer');
    await cluster.settle({ timeoutMs: HEALING_MS });
    reads.heal();
  };
  const [found] = await Promise.all([Promise.all(keys.map(isFound)), handOff()]);
  harness.expect(found.every(Boolean), `a ${look} that was overtaken by a handoff missed a key`);
  await cluster.leave('newcomer');
}
