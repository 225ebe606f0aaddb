import { describe, expect, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { holdersOf, inScenario, keysUpTo, NODES, putAll, tagged } from './scene.js';

describe('matching', () => {
  test(
    'a rule counts only the messages that it names',
    inScenario(async ({ faults, bucket, primaries, outsider }) => {
      const count = (rule) => faults.delay({ ...rule, ms: 0 });
      const { vnode } = bucket.preflist('k')[1];
      const sent = { kind: 'put', from: outsider };
      const rules = {
        all: count(sent),
        to: count({ ...sent, to: primaries[1] }),
        vnode: count({ ...sent, vnode }),
        reply: count({ ...sent, to: primaries[1], phase: 'reply' }),
        reversed: count({ kind: 'put', from: primaries[1], to: outsider, phase: 'reply' }),
        otherVnode: count({ ...sent, vnode: (vnode + 8) % 16 }),
        otherKind: count({ kind: 'scan' }),
        never: count({ probability: 0 }),
        noTimes: count({ times: 0 }),
      };
      await bucket.put('k', 1, { via: outsider, w: 3 });
      const hits = Object.fromEntries(Object.entries(rules).map(([name, fault]) => [name, fault.hits]));
      expect(hits).toMatchObject({ reversed: 0, otherVnode: 0, otherKind: 0, never: 0, noTimes: 0 });
      expect(Math.min(hits.to, hits.vnode, hits.reply)).toBeGreaterThan(0);
      expect(hits.reply).toBe(hits.to);
      expect(hits.all).toBeGreaterThan(hits.to);
    }),
  );

  const causes = [
    { kind: 'put', cause: ({ bucket }) => bucket.delete('k000') },
    { kind: 'get', cause: ({ bucket }) => bucket.get('k000') },
    { kind: 'scan', cause: ({ bucket }) => bucket.query(tagged) },
    { kind: 'handoff', cause: ({ cluster }) => cluster.join('n6').then(() => cluster.settle()) },
    { kind: 'repair', cause: ({ cluster }) => cluster.repair() },
    { kind: 'ping', cause: ({ bucket, faults }) => faults.pause('n2') && bucket.query(tagged) },
  ];
  test.each(causes)(
    'kind $kind',
    inScenario(async (scene, { kind, cause }) => {
      await putAll(scene.bucket, keysUpTo(20));
      const fault = scene.faults.delay({ kind, ms: 1 });
      await cause(scene);
      await scene.sleep(1000);
      expect(fault.hits).toBeGreaterThan(0);
    }),
  );

  test(
    'after, times and probability bound the hits',
    inScenario(async ({ faults, bucket }) => {
      const [all, after, times, both, half] = [
        {},
        { after: 5 },
        { times: 7 },
        { after: 5, times: 2 },
        { probability: 0.5 },
      ].map((bounds) => faults.delay({ kind: 'get', ms: 0, ...bounds }));
      for (const key of keysUpTo(200)) await bucket.get(key);
      expect([after.hits, times.hits, both.hits]).toEqual([all.hits - 5, 7, 2]);
      expect(half.hits / all.hits).toBeCloseTo(0.5, 0.7);
    }),
  );
});

describe('acting', () => {
  test(
    'a dropped request is not applied, and one whose reply is dropped is',
    inScenario(async ({ faults, bucket, primaries, outsider }) => {
      const [deaf, mute, well] = primaries;
      faults.drop({ kind: 'handoff' });
      faults.drop({ to: deaf, kind: 'put' });
      faults.drop({ to: mute, kind: 'put', phase: 'reply' });
      await bucket.put('k', 1, { via: outsider, w: 1 });
      await bucket.get('other');
      const holders = await holdersOf(bucket, 'k');
      expect(holders).toEqual(expect.arrayContaining([mute, well]));
      expect(holders).not.toContain(deaf);
    }),
  );

  test(
    'with every put dropped a write fails, and its outcome is unknown',
    inScenario(async ({ faults, bucket }) => {
      faults.drop({ kind: 'put' });
      await expect(bucket.put('k', 1)).rejects.toMatchObject({ outcome: 'unknown' });
    }),
  );

  test(
    'a delay adds its time',
    inScenario(async ({ faults, bucket, now }) => {
      faults.delay({ kind: 'get', ms: 200 });
      const began = now();
      await bucket.get('k');
      expect(now() - began).toBeGreaterThanOrEqual(200);
      expect(now() - began).toBeLessThan(260);
    }),
  );

  test.each([{ ms: undefined }, { ms: 3000 }])(
    'a duplicate after $ms ms arrives and does no harm',
    inScenario(async ({ faults, bucket, sleep }, { ms }) => {
      const doubled = faults.duplicate({ kind: 'put', ms });
      const arrived = faults.delay({ kind: 'put', ms: 0 });
      await putAll(bucket, ['k']);
      await bucket.delete('k');
      await sleep(4000);
      expect(doubled.hits).toBeGreaterThan(0);
      expect(arrived.hits).toBe(2 * doubled.hits);
      expect((await bucket.query(tagged)).keys).toEqual([]);
    }),
  );

  test(
    'a hold delivers one message for each step, and the rest on healing',
    inScenario(async ({ faults, bucket, outsider, sleep }) => {
      const held = faults.hold({ kind: 'put' });
      const put = bucket.put('k', 1, { via: outsider, w: 3 });
      await held.reached();
      expect(await holdersOf(bucket, 'k')).toEqual([]);
      await held.step();
      await sleep(100);
      expect(await holdersOf(bucket, 'k')).toHaveLength(1);
      held.heal();
      await put;
      expect(await holdersOf(bucket, 'k')).toHaveLength(3);
      await Promise.all([held.reached(), held.step()]);
    }),
  );

  const splits = [
    { oneWay: false, fromFirst: true, arrives: false },
    { oneWay: false, fromFirst: false, arrives: false },
    { oneWay: true, fromFirst: true, arrives: false },
    { oneWay: true, fromFirst: false, arrives: true },
  ];
  test.each(splits)(
    'a partition: %o',
    inScenario(async ({ faults, bucket, primaries, outsider, sleep }, { oneWay, fromFirst, arrives }) => {
      const groups = [[outsider], [primaries[2]]];
      faults.drop({ kind: 'handoff' });
      const split = faults.partition(fromFirst ? groups : groups.toReversed(), { oneWay });
      await bucket.put('k', 1, { via: outsider });
      await sleep(100);
      expect((await holdersOf(bucket, 'k')).includes(primaries[2])).toBe(arrives);
      expect(split.hits).toBeGreaterThan(0);
    }),
  );

  test(
    'a skewed clock moves lastModified, and the later write still wins',
    inScenario(async ({ faults, bucket }) => {
      const first = await bucket.put('k', 1, { via: 'n1' });
      const skew = faults.skew('n2', -60_000);
      const second = await bucket.put('k', 2, { via: 'n2' });
      expect(first.lastModified - second.lastModified).toBeGreaterThan(59_000);
      expect((await bucket.get('k')).value).toBe(2);
      expect(skew.hits).toBeGreaterThan(0);
    }),
  );
});

const endings = [
  { name: 'heal', end: (fault) => fault.heal() },
  { name: 'dispose', end: (fault) => fault[Symbol.dispose]() },
  { name: 'healAll', end: (_, faults) => faults.healAll() },
];
test.each(endings)('$name ends a fault, keeps its hits, and may be repeated', async ({ end }) => {
  const cluster = await openInMemory({ ringSize: 8 });
  const bucket = cluster.bucket('things');
  const fault = cluster.faults.hold({ kind: 'put' });
  const put = bucket.put('k', 1, { w: 3 });
  await fault.reached();
  end(fault, cluster.faults);
  end(fault, cluster.faults);
  const { hits } = fault;
  await put;
  await bucket.put('k', 2, { w: 3 });
  expect(hits).toBeGreaterThan(0);
  expect(fault.hits).toBe(hits);
});

test('a bad rule is refused, and names its cause', async () => {
  const cluster = await openInMemory({ ringSize: 8 });
  const { faults } = cluster;
  const bucket = cluster.bucket('things');
  const refusals = [
    [() => faults.drop({ to: 'n9' }), /n9/],
    [() => faults.hold({ from: 'n9' }), /n9/],
    [() => faults.drop({ kind: 'delete' }), /kind/],
    [() => faults.drop({ phase: 'answer' }), /phase/],
    [() => faults.drop({ vnode: 8 }), /vnode/],
    [() => faults.drop({ node: 'n1' }), /node/],
    ...[-0.1, 1.1, NaN, '1'].map((probability) => [() => faults.drop({ probability }), /probability/]),
    [() => faults.drop({ after: -1 }), /after/],
    [() => faults.drop({ times: 1.5 }), /times/],
    [() => faults.delay({}), /ms/],
    [() => faults.delay(), /delay|ms/],
    [() => faults.duplicate({ ms: -1 }), /ms/],
    [() => faults.partition([NODES]), /two or more/],
    [() => faults.partition([['n1'], []]), /two or more/],
    [() => faults.partition([['n1'], ['n1']]), /twice/],
    [() => faults.partition([['n1'], ['n9']]), /n9/],
    [() => faults.pause('n9'), /n9/],
    [() => faults.skew('n1', NaN), /skew/],
    [() => faults.disk('n1', { error: 'EWHAT' }), /error/],
    [() => faults.disk('n1', {}), /error/],
    [() => faults.disk('n1'), /disk|error/],
    [() => faults.crash('n9'), /n9/],
    [() => faults.crash('n1', { lose: 'all' }), /lose/],
    [() => faults.corrupt(bucket, 'k', { node: 'n1' }), /part/],
    [() => faults.corrupt(bucket, 'k', { part: 'object' }), /node/],
    [() => faults.corrupt(bucket, 'k'), /corrupt|node/],
  ];
  for (const [call, cause] of refusals) await failure(Promise.resolve().then(call), 'INVALID_ARGUMENT', cause);
  await cluster.close();
  await failure(
    Promise.resolve().then(() => faults.drop()),
    'CLOSED',
  );
});
