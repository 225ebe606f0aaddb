// Three small applications, each with a bug that only a fault shows. For a longer search, set RUNS, as in RUNS=1000.
import { explore, simulate } from 'ringdex/sim';
import { describe, expect, test } from 'vitest';
import * as guestList from './guest-list.js';
import * as ledger from './ledger.js';
import * as sessions from './sessions.js';

const cluster = { ringSize: 8 };

describe.each(Object.entries({ ledger, guestList, sessions }))('%s', (_name, { faulty, mended }) => {
  test('passes when nothing goes wrong', async () => {
    expect((await simulate({ seed: 1, cluster, scenario: faulty })).anomalies).toEqual([]);
  });

  test('fails under a few faults, which replay', async () => {
    const { seed, keep, error, run } = (await explore({ cluster, scenario: faulty, runs: 100 }))!;
    expect(error).toMatchObject({ name: 'AssertionError' });
    expect(keep.length).toBeLessThanOrEqual(3);
    const replay = simulate({ seed, cluster, scenario: faulty, faults: 'random', keep });
    await expect(replay).rejects.toHaveProperty('run.digest', run.digest);
  });

  test('passes once it is mended', async () => {
    const found = await explore({ cluster, scenario: mended, runs: Number(process.env.RUNS ?? 10) });
    expect(found && [found.seed, found.error, found.steps, found.run.anomalies]).toBeUndefined();
  });
});
