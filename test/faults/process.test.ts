import { openCluster } from 'ringdex';
import { expect, test } from 'vitest';
import { failure } from '../support/errors.js';
import { inScenario } from './scene.js';

test.each([-3_600_000, 3_600_000])(
  'a TTL lasts its length through a jump of %i ms',
  inScenario(async ({ faults, bucket, sleep }, ms) => {
    await bucket.put('k', 1, { ttlMs: 500 });
    const jump = faults.jumpClock(ms);
    expect(await bucket.get('k')).toMatchObject({ value: 1 });
    await sleep(500);
    expect(await bucket.get('k')).toBeUndefined();
    expect(jump.hits).toBeGreaterThan(0);
  }),
);

test(
  'a stall fails only the call that has a timeout of its own',
  inScenario(async ({ faults, bucket, sleep, now }) => {
    const patient = bucket.put('a', 1);
    const strict = failure(bucket.put('b', 1, { timeoutMs: 1000 }), 'TIMEOUT', /./);
    await sleep(0);
    const before = now();
    faults.stall(60_000);
    expect(now() - before).toBe(60_000);
    await Promise.all([patient, strict]);
  }),
);

test('a stall blocks a real process for longer than the timeout, and a write under way still succeeds', async () => {
  await using cluster = await openCluster({ memory: true, ringSize: 8, timeoutMs: 50 });
  const writing = cluster.bucket('b').put('k', 1);
  const before = performance.now();
  cluster.faults.stall(120);
  expect(performance.now() - before).toBeGreaterThan(100);
  await writing;
});

test('a change is refused while the control file cannot be written', async () => {
  await using cluster = await openCluster({ memory: true, ringSize: 8 });
  const bucket = cluster.bucket('b');
  const fault = cluster.faults.controlFile({ error: 'ENOSPC' });
  await failure(bucket.setProps({ allowMult: true }), 'QUORUM_UNMET', /control file.*ENOSPC/);
  expect(await bucket.props()).toMatchObject({ allowMult: false });
  fault.heal();
  await bucket.setProps({ allowMult: true });
  expect(await bucket.props()).toMatchObject({ allowMult: true });
});

test.each([
  ['jumpClock', 0.5, /jump/],
  ['stall', -1, /stall/],
  ['controlFile', {}, /error/],
])('%s(%j) is refused', async (name, given, cause) => {
  await using cluster = await openCluster({ memory: true, ringSize: 8 });
  await failure((async () => cluster.faults[name](given))(), 'INVALID_ARGUMENT', cause);
});
