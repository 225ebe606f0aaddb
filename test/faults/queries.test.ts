import { describe, expect, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { collect } from '../support/queries.js';
import { inScenario, keysUpTo, NODES, putAll, tagged } from './scene.js';

const TIMEOUT_MS = 5000;
/** Above any simulated latency, and below the 500 ms after which a message is sent again. */
const PROMPT_MS = 250;

const isolations = NODES.flatMap((node) => [
  { node, how: 'paused', isolate: (faults) => faults.pause(node) },
  { node, how: 'cut off', isolate: (faults) => faults.partition([[node], NODES.filter((other) => other !== node)]) },
]);

test.each(isolations)(
  'with $node $how, queries are exact and in time, and only the first waits',
  inScenario(
    async ({ faults, bucket, now, sleep }, { isolate }) => {
      const keys = keysUpTo(60);
      await putAll(bucket, keys.slice(0, 40));
      const fault = isolate(faults);
      const waitsMs = [];
      for (let count = 40; count < keys.length; count++) {
        const began = now();
        expect((await bucket.query(tagged)).keys).toEqual(keys.slice(0, count));
        waitsMs.push(now() - began);
        await putAll(bucket, [keys[count]]);
        await sleep(count % 2 === 0 ? 0 : 3000);
      }
      expect(fault.hits).toBeGreaterThan(0);
      expect(waitsMs[0]).toBeLessThan(TIMEOUT_MS);
      expect(waitsMs.slice(1).filter((ms) => ms > PROMPT_MS)).toEqual([]);
    },
    { ringSize: 64 },
  ),
);

test(
  'rows of one term stay in key order when the first key’s vnode answers late',
  inScenario(async ({ cluster, faults, bucket }) => {
    await bucket.setProps({ nVal: 1 });
    await cluster.settle();
    const [{ vnode, node }] = bucket.preflist('b');
    const later = keysUpTo(20).find((key) => bucket.preflist(key)[0].node !== node);
    await putAll(bucket, ['b', later]);
    const late = faults.delay({ kind: 'scan', vnode, phase: 'reply', ms: 200 });
    expect((await bucket.query(tagged)).keys).toEqual(['b', later]);
    expect((await bucket.query({ ...tagged, limit: 1 })).keys).toEqual(['b']);
    expect(late.hits).toBeGreaterThan(0);
  }),
);

describe('a stream that has begun', () => {
  const TERMS = Array.from({ length: 1500 }, (_, term) => term);
  const rows = TERMS.flatMap((term) => keysUpTo(16).map((key) => ({ term, key })));

  async function begin(bucket, options = {}) {
    await putAll(bucket, keysUpTo(16), { indexes: { term_int: TERMS } });
    const stream = bucket.stream({ index: 'term_int', ...options });
    expect((await stream.next()).value).toEqual(rows[0]);
    return stream;
  }

  test(
    'is whole although a node hangs',
    inScenario(async ({ faults, bucket }) => {
      const stream = await begin(bucket);
      const hung = faults.hold({ kind: 'scan', to: 'n2' });
      expect(await collect(stream)).toEqual(rows.slice(1));
      expect(hung.hits).toBeGreaterThan(0);
    }),
  );

  test(
    'fails, and does not end early, if every node hangs',
    inScenario(async ({ faults, bucket }) => {
      const stream = await begin(bucket);
      faults.hold({ kind: 'scan' });
      await failure(collect(stream), 'TIMEOUT');
    }),
  );

  test('can be aborted while it hangs, and leaves no timer', async () => {
    const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;
    const cluster = await openInMemory({ ringSize: 16, seed: 1 });
    const controller = new AbortController();
    const stream = await begin(cluster.bucket('things'), { signal: controller.signal });
    await cluster.settle();
    const before = timers();
    const hung = cluster.faults.hold({ kind: 'scan' });
    const rest = collect(stream);
    await hung.reached();
    expect(timers()).toBeGreaterThan(before);
    controller.abort();
    await failure(rest, 'ABORTED');
    expect(timers()).toBeLessThanOrEqual(before);
  });

  test(
    'sends nothing more once it is left',
    inScenario(async ({ faults, bucket, sleep }) => {
      const stream = await begin(bucket);
      await stream.return();
      const scans = faults.drop({ kind: 'scan' });
      await sleep(60_000);
      expect(scans.hits).toBe(0);
    }),
  );
});
