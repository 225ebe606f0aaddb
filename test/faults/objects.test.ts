// Faults that name a bucket and key, and writes that end 'unknown' on demand.
import { openCluster } from 'ringdex';
import { simulate } from 'ringdex/sim';
import { expect, test } from 'vitest';
import { failure } from '../support/errors.js';

const open = () => openCluster({ memory: true, ringSize: 8, antiEntropy: false });

test.each([
  ['put', (bucket) => bucket.put('ann', { n: 2 }), { n: 2 }],
  ['update', (bucket) => bucket.update('ann', { $inc: { n: 5 } }), { n: 6 }],
  ['delete', (bucket) => bucket.delete('ann'), undefined],
])('failWrite makes one %s unknown, applied or not', async (_name, write, written) => {
  await using cluster = await open();
  const accounts = cluster.bucket('accounts');
  await accounts.put('ann', { n: 1 });
  for (const [applied, value] of [
    [false, { n: 1 }],
    [true, written],
  ]) {
    const fault = cluster.faults.failWrite({ bucket: 'accounts', key: 'ann', applied, times: 1 });
    await accounts.put('anna', 1);
    await cluster.bucket('other').put('ann', 1);
    expect((await failure(write(accounts), 'TIMEOUT', /failWrite/)).outcome).toBe('unknown');
    expect([(await accounts.get('ann'))?.value, fault.hits]).toEqual([value, 1]);
  }
  await accounts.put('ann', 'again');
});

test("failWrite reaches a putMany's items, and spares a write that fails by itself", async () => {
  await using cluster = await open();
  const bucket = cluster.bucket('b');
  await bucket.put('k', 1);
  const fault = cluster.faults.failWrite({ bucket, key: 'k' });
  await failure(bucket.put('k', 2, { ifAbsent: true }), 'CONDITION_FAILED');
  expect(fault.hits).toBe(0);
  const items = ['j', 'k'].map((key) => ({ key, value: 3 }));
  expect((await failure(bucket.putMany(items), 'TIMEOUT')).unknownKeys).toEqual(['k']);
});

test('a message rule touches only its bucket or key', async () => {
  const scenario = async ({ cluster }) => {
    await cluster.createBucketType('t', { allowMult: false });
    const [typed, plain] = [cluster.bucket('b', { type: 't' }), cluster.bucket('b')];
    const rules = [{ kind: 'put', key: 'k' }, { kind: 'get', key: 'k' }, { kind: 'scan' }];
    const faults = rules.map((rule) => cluster.faults.drop({ ...rule, bucket: typed }));
    await Promise.all([
      plain.put('k', 1),
      plain.get('k'),
      plain.count({ index: '$key' }),
      typed.put('kk', 1),
      typed.get('kk'),
    ]);
    expect(faults.map(({ hits }) => hits)).toEqual([0, 0, 0]);
    for (const call of [() => typed.get('k'), () => typed.count({ index: '$key' }), () => typed.put('k', 1)])
      await expect(call()).rejects.toMatchObject({ name: 'RingdexError' });
    expect(faults.map(({ hits }) => hits > 0)).toEqual([true, true, true]);
  };
  const { anomalies, history } = await simulate({ seed: 1, cluster: { ringSize: 8 }, scenario });
  expect(anomalies).toEqual([]);
  expect(history.find(({ topic }) => topic === 'fault').label).toBe('drop {"kind":"put","key":"k","bucket":"t/b"}');
});

test("corrupt takes a bucket's name", async () => {
  await using cluster = await open();
  await cluster.bucket('b').put('k', 1, { w: 'all' });
  const [{ node }] = cluster.bucket('b').preflist('k');
  expect((await cluster.faults.corrupt('b', 'k', { node, part: 'object' })).hits).toBeGreaterThan(0);
});

test.each([
  ['drop', { key: 'k' }, /must name its bucket/],
  ['drop', { bucket: 7 }, /name or handle/],
  ['drop', { bucket: 'b', key: 'k', kind: 'scan' }, /no one key/],
  ['hold', { bucket: 'b', kind: 'ping' }, /no bucket/],
  ['failWrite', { applied: 'yes' }, /applied/],
  ['failWrite', { to: 'n1' }, /to/],
])('%s refuses %j', async (name, rule, message) => {
  await using cluster = await open();
  await failure((async () => cluster.faults[name](rule))(), 'INVALID_ARGUMENT', message);
});
