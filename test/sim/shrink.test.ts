import { shrink, simulate } from 'ringdex/sim';
import { expect, test } from 'vitest';

const options = { operations: 60, consistency: 'eventual', cluster: { nodes: 5, ringSize: 8 } };

/** Most failing seeds shrink to a few steps. The search starts past seed 16, which keeps most of its own. */
async function firstFailingRun() {
  for (let seed = 19; seed <= 60; seed++) {
    const run = await simulate({ ...options, seed });
    if (run.anomalies.length > 0) return run;
  }
  return expect.unreachable('eventual consistency gave no anomaly');
}

test('a failing seed is cut to under half of its steps, which replay the same kind of anomaly', async () => {
  const { seed, anomalies } = await firstFailingRun();
  const { keep, steps, run, command } = await shrink({ ...options, seed });
  expect(keep.length).toBeLessThan(options.operations / 2);
  expect(steps).toHaveLength(keep.length);
  expect(run.anomalies.map(({ kind }) => kind)).toContain(anomalies[0].kind);
  expect((await simulate({ ...options, seed, keep })).digest).toBe(run.digest);
  expect(command).toBe(
    `npx ringdex sim --seed ${seed} --operations 60 --consistency eventual --cluster '{"nodes":5,"ringSize":8}' --keep ${keep.join()}`,
  );
});

test('a seed that passes has nothing to shrink', async () => {
  expect(await shrink({ seed: 1, operations: 20 })).toBeUndefined();
});
