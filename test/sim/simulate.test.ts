import { simulate } from 'ringdex/sim';
import { beforeAll, describe, expect, test } from 'vitest';
import { failure } from '../support/errors.js';
import { run as runCommand } from '../support/processes.js';

const sumOf = (numbers) => numbers.reduce((sum, number) => sum + (number ?? 0), 0);

describe('twenty seeds', () => {
  const runs = [];
  beforeAll(async () => {
    for (let seed = 1; seed <= 20; seed++) runs.push(await simulate({ seed }));
  });

  test('show no anomaly', () => {
    expect(runs.flatMap(({ seed, anomalies }) => anomalies.map(({ message }) => `${seed}: ${message}`))).toEqual([]);
  });

  test.each([
    'drop',
    'delay',
    'duplicate',
    'hold',
    'partition',
    'pause',
    'skew',
    'disk',
    'crash',
    'corrupt',
    'jumpClock',
    'stall',
    'controlFile',
  ])('are hit by %s', (name) => expect(sumOf(runs.map(({ faults }) => faults[name]))).toBeGreaterThan(0));

  test.each(['replans', 'fallbackWrites', 'resumedHandoffs', 'refusedEpochs', 'promotions', 'storesLost'])(
    'count some %s',
    (name) => expect(sumOf(runs.map(({ paths }) => paths[name]))).toBeGreaterThan(0),
  );

  test('answer over 70% of the queries that begin under a fault', () => {
    const queries = runs.flatMap(({ history }) => {
      const faults = history.filter(({ topic }) => topic === 'fault' || topic === 'down');
      const isUnderFault = (atMs) => faults.some(({ startMs, endMs }) => startMs <= atMs && atMs < endMs);
      return history.filter(({ kind, startMs }) => kind === 'query' && isUnderFault(startMs));
    });
    expect(queries.length).toBeGreaterThan(1000);
    expect(queries.filter(({ error }) => !error).length / queries.length).toBeGreaterThan(0.7);
  });

  test('have every read judged', () => {
    expect(sumOf(runs.map(({ counts }) => counts.unjudged))).toBe(0);
  });

  test('end in most kinds of drill', () => {
    const labels = runs.flatMap(({ history }) => history.map(({ label }) => label));
    expect(new Set(labels.filter((label) => label?.startsWith('drill: '))).size).toBeGreaterThan(5);
  });

  test('leave over 3% of their writes in doubt', () => {
    const writes = runs.flatMap(({ history }) => history.filter(({ kind }) => kind === 'put' || kind === 'delete'));
    expect(writes.filter(({ outcome }) => outcome === 'unknown').length / writes.length).toBeGreaterThan(0.03);
  });

  test('each write and read, and differ from one another', () => {
    for (const { counts } of runs) expect(Math.min(counts.acknowledged, counts.rowsReturned)).toBeGreaterThan(20);
    expect(new Set(runs.map(({ digest }) => digest)).size).toBe(runs.length);
  });

  test('give the same digests in another process, and side by side', async () => {
    const script = `import { simulate } from './lib/sim/sim.ts';
      const runs = await Promise.all([7, 20].map((seed) => simulate({ seed })));
      console.log(runs.map(({ digest }) => digest).join());`;
    const printed = await runCommand(process.execPath, ['--import', 'tsx', '--input-type=module', '--eval', script]);
    expect(printed).toBe(`${runs[6].digest},${runs[19].digest}`);
  });
});

test('the given shape replaces the seed’s', async () => {
  const owners = ['a', 'b', 'c', 'd', 'a', 'b', 'c', 'd'];
  const { history } = await simulate({ seed: 1, operations: 10, cluster: { owners } });
  expect(history.find(({ topic }) => topic === 'ring').owners).toEqual(owners);
});

test.each([
  [undefined, /seed|simulate/],
  [{}, /seed/],
  [{ seed: -1 }, /seed/],
  [{ seed: 1, operations: 1.5 }, /operations/],
  [{ seed: 1, consistency: 'strong' }, /consistency/],
  [{ seed: 1, cluster: { dir: 'data' } }, /dir/],
  [{ seed: 1, cluster: { ringSize: 12 } }, /ringSize/],
  [{ seed: 1, cluster: { timeoutMs: 1 } }, /at least 20/],
  [{ seed: 1, keep: ['1'] }, /keep/],
  [{ seed: 1, scenario() {}, operations: 5 }, /scenario/],
])('%j is refused', (options, cause) => failure(simulate(options), 'INVALID_ARGUMENT', cause));

describe('a scenario', () => {
  const cluster = { ringSize: 8 };
  /** Two virtual days pass quickly with little to do in them. */
  const idle = { nodes: 1, ringSize: 8, antiEntropy: false };

  test('is recorded, on virtual time and with seeded chance', async () => {
    const scenario = async ({ cluster: { bucket }, sleep, random }) => {
      await bucket('b').put('k', random(), { indexes: { n_int: 1 } });
      await sleep(3_600_000);
      await bucket('b').get('k');
      await bucket('b').query({ index: 'n_int' });
      await bucket('b').delete('k');
    };
    const [run, again, other] = await Promise.all([1, 1, 2].map((seed) => simulate({ seed, cluster, scenario })));
    const callsOf = ({ history }) => history.filter(({ kind }) => kind !== 'event');
    const [put, get, query, deletion] = callsOf(run);
    expect(put).toMatchObject({ kind: 'put', key: 'k', indexes: { n_int: [1] }, outcome: 'acknowledged' });
    expect(get).toMatchObject({ kind: 'get', siblings: [{ value: put.value }] });
    expect(get.startMs - put.endMs).toBe(3_600_000);
    expect(query).toMatchObject({ kind: 'query', rows: [{ term: 1, key: 'k' }] });
    expect(deletion).toMatchObject({ kind: 'delete', outcome: 'acknowledged' });
    expect(run).toMatchObject({ anomalies: [], digest: again.digest, counts: { acknowledged: 2, failed: 0 } });
    expect(callsOf(other)[0].value).not.toBe(put.value);
  });

  test('is checked', async () => {
    const scenario = async ({ cluster: ring }) => {
      const bucket = ring.bucket('b');
      const [{ node }] = bucket.preflist('k');
      await ring.stop(node);
      await bucket.put('k', 1, { indexes: { n_int: 1 } });
      ring.faults.hold({ kind: 'handoff' });
      await ring.start(node);
      for (let planOffset = 0; planOffset < 8; planOffset++) await bucket.query({ index: 'n_int', planOffset });
    };
    expect((await simulate({ seed: 1, cluster, scenario })).anomalies).toEqual([]);
    const { anomalies } = await simulate({ seed: 1, cluster, scenario, consistency: 'eventual' });
    expect(anomalies[0]).toMatchObject({ kind: 'missing-row', key: 'k' });
  });

  test.each([
    ['count', (ring) => ring.bucket('b').count({ index: '$key' })],
    ['stream', (ring) => ring.bucket('b').stream({ index: '$key' }).next()],
    ['repair', (ring) => ring.repair()],
  ])('may leave a loop of %s running', async (_, call) => {
    const loop = async (ring) => {
      for (;;) await call(ring);
    };
    const scenario = async ({ cluster: ring, sleep }) => {
      await ring.bucket('b').put('k', 1);
      void loop(ring);
      await sleep(20);
    };
    expect((await simulate({ seed: 1, cluster, scenario })).anomalies).toEqual([]);
  });

  test.each([
    { keys: 200, recordsPerSecond: 1 },
    { keys: 3, recordsPerSecond: 0.005 },
  ])('may leave a job that needs minutes: %o', async ({ keys, recordsPerSecond }) => {
    const scenario = async ({ cluster: ring }) => {
      const bucket = ring.bucket('b');
      await bucket.putMany(Array.from({ length: keys }, (_, value) => ({ key: `k${value}`, value })));
      await bucket.deleteWhere({ index: '$bucket' }, { recordsPerSecond, background: true });
    };
    const { anomalies, history } = await simulate({ seed: 1, cluster: idle, scenario });
    expect(anomalies).toEqual([]);
    expect(history.find(({ kind }) => kind === 'job').endMs).toBeGreaterThan(120_000);
  });

  test('passes its error on', async () => {
    const error = new Error('mine');
    const scenario = ({ sleep }) => sleep(10).then(() => Promise.reject(error));
    await expect(simulate({ seed: 1, cluster, scenario })).rejects.toBe(error);
  });

  test('that waits for ever is told so', async () => {
    await failure(
      simulate({ seed: 1, cluster: idle, scenario: () => new Promise(() => {}) }),
      'TIMEOUT',
      /did not end/,
    );
  });

  test('that waits on a real timer is told so', async () => {
    let timer;
    const realSetTimeout = setTimeout;
    const scenario = () => new Promise((resolve) => (timer = realSetTimeout(resolve, 50_000)));
    const run = simulate({ seed: 1, cluster: idle, scenario });
    await failure(
      run.finally(() => clearTimeout(timer)),
      'TIMEOUT',
      /a timer function that was saved/,
    );
  });
});
