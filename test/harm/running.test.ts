// Tables that are damaged while their cluster is open.
import { closeSync, openSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Scrubber } from '../../lib/runtime/leveldb/scrubber.js';
import { expectExact, FOUR_NODES, fileIn, itemsOf, ONE_NODE, written } from '../hazards/scene.js';
import { openOnDisk } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { nextEvent, record, statesOf } from '../support/healing.js';

const items = itemsOf(60);

/** Opening turns each log into a table. The bit flips in place, because LevelDB may have mapped the file. */
async function openAndFlip(shape) {
  const dir = await written(items, shape);
  const cluster = await openOnDisk({ dir, antiEntropy: false });
  const table = fileIn(join(dir, 'n1'), '.ldb');
  const flip = () => {
    const bytes = readFileSync(table);
    // This is in the checksum of the last block, so only a verification can notice it.
    const at = bytes.length - 49;
    const file = openSync(table, 'r+');
    writeSync(file, Buffer.of(bytes[at] ^ 1), 0, 1, at);
    closeSync(file);
  };
  flip();
  return { cluster, flip };
}

test('repair() verifies the tables, and a store that fails is replaced', async () => {
  const { cluster } = await openAndFlip(FOUR_NODES);
  const lost = record(cluster, 'storeLost');
  await cluster.repair();
  expect(lost).toEqual([{ node: 'n1', cause: expect.stringMatching(/checksum/), partitionsLost: [] }]);
  await cluster.settle();
  expect(statesOf(cluster).n1).toBe('up');
  await expectExact(cluster, items);
});

test('the last holder is stopped instead, and starts again once its table is put back', async () => {
  const { cluster, flip } = await openAndFlip(ONE_NODE);
  const lost = nextEvent(cluster, 'storeLost');
  await failure(cluster.repair(), 'COVERAGE_INCOMPLETE');
  expect(await lost).toMatchObject({ node: 'n1', partitionsLost: [0, 1, 2, 3, 4, 5, 6, 7] });
  expect(statesOf(cluster)).toEqual({ n1: 'stopped' });
  expect(cluster.status().warnings).toContainEqual(expect.stringMatching(/n1 stays stopped.*checksum/));
  flip();
  await cluster.start('n1');
  await expectExact(cluster, items);
});

test('the background steps find it too, with no call from the user', async () => {
  // The cluster takes a step each second, and a pass begins each minute. Here each of its steps stands for a minute's.
  const step = Object.getOwnPropertyDescriptor(Scrubber.prototype, 'step').value;
  const spy = vi.spyOn(Scrubber.prototype, 'step').mockImplementation(async function () {
    for (let count = 0; count < 60; count++) await step.call(this);
  });
  onTestFinished(() => spy.mockRestore());
  const { cluster } = await openAndFlip(FOUR_NODES);
  expect(await nextEvent(cluster, 'storeLost')).toMatchObject({ node: 'n1', partitionsLost: [] });
  await cluster.settle();
  await expectExact(cluster, items);
});
