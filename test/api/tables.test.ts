import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';
import { loaded, wipe } from '../support/healing.js';

test('a ring prints as a table, and is plain data otherwise', async () => {
  const { ring } = await openInMemory({ owners: [...'abcabcab'] });
  expect(String(ring).split('\n')).toEqual([
    `ring of 8 vnodes, version ${ring.version}`,
    'node  owns  share  vnodes',
    'a     3     37.5%  0 3 6',
    'b     3     37.5%  1 4 7',
    'c     2     25.0%  2 5',
  ]);
  expect(inspect(ring)).toBe(String(ring));
  expect(Object.keys(ring)).toEqual(['size', 'version', 'owners']);
});

test('a quiet status is one table of nodes', async () => {
  const cluster = await openInMemory({ nodes: 4, ringSize: 8 });
  await cluster.stop('n2');
  expect(String(cluster.status()).split('\n')).toEqual([
    'node  state    vnodes behind',
    'n1    up       0',
    'n2    stopped  0',
    'n3    up       0',
    'n4    up       0',
  ]);
});

test('a busy status adds transfers, what is behind and warnings, and stays short on a large ring', async () => {
  const { cluster } = await loaded({ ringSize: 256, count: 20 });
  cluster.faults.hold({ kind: 'handoff' });
  await wipe(cluster, 'n2');
  const [nodes, transfers, behind, warnings] = String(cluster.status()).split('\n\n');
  expect(nodes).toMatch(/^n2 +rebuilding +51$/m);
  expect(transfers).toMatch(/^transfer +from +to +objects\n(\d+ +n\d +n2 +0\/0\n){12}and 39 more$/);
  expect(behind).toMatch(/^behind +node +partitions\n(\d+ +n2 +\d.*\n){12}and 39 more$/);
  expect(warnings).toMatch(/^warning: n2 lost its store/);
  for (const line of String(cluster.ring).split('\n')) expect(line.length).toBeLessThan(100);
});
