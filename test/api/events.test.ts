import { expect, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';

test('listeners are called once each in the order added, and one from once only for the next event', async () => {
  const cluster = await openInMemory({ ringSize: 8 });
  const calls = [];
  const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((name) => () => calls.push(name));
  cluster.on('storeLost', a).on('storeLost', b).on('storeLost', a).once('storeLost', c);
  cluster.once('storeLost', d).off('storeLost', d);
  for (const node of ['n1', 'n2']) {
    const lost = new Promise((resolve) => cluster.once('storeLost', resolve));
    await cluster.faults.crash(node, { lose: 'disk' });
    await cluster.start(node);
    await lost;
    await cluster.settle();
  }
  expect(calls.join('')).toBe('abcab');
});
