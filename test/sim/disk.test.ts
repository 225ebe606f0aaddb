import { expect, test } from 'vitest';
import { Media, SimulatedDisk } from '../../lib/sim/disk.js';
import { describeStoreContract } from '../runtime/store-contract.js';

describeStoreContract('simulated', () => new SimulatedDisk());

const set = (key, value?) => [{ key, value }];
const contentsOf = async (store) =>
  Object.fromEntries((await store.readText({ gte: '', lt: 'z' }, { countMax: 99, bytesMax: 999 })).pairs);

test('it forgets every change since the last sync, on that node alone', async () => {
  const disk = new SimulatedDisk();
  const [store, other] = [await disk.openStore('n1', true), await disk.openStore('n2', true)];
  await other.write(set('a', 'unsynced'), false);
  await store.write(set('a', 'covered by the next sync'), false);
  await store.write(set('b', 'synced'), true);
  for (const batch of [set('a'), set('b', '2'), set('b', '3'), set('c', 'new')]) await store.write(batch, false);
  expect(await contentsOf(store)).toEqual({ b: '3', c: 'new' });
  disk.forgetUnsynced('n1');
  expect(await contentsOf(await disk.openStore('n1', false))).toEqual({ a: 'covered by the next sync', b: 'synced' });
  expect(await contentsOf(other)).toEqual({ a: 'unsynced' });
});

test.each([
  { cutsPower: true, left: {} },
  { cutsPower: false, left: { a: '1' } },
])('a process that dies between a write and its sync: %o', async ({ cutsPower, left }) => {
  const media = new Media();
  let onSync;
  const latency = (operation) => (operation === 'sync' && onSync ? new Promise(() => onSync()) : undefined);
  const store = await new SimulatedDisk(media, latency).openStore('n1', true);
  await new Promise((resolve) => {
    onSync = resolve;
    void store.write(set('a', '1'), true);
  });
  if (cutsPower) media.cutPower();
  expect(await contentsOf(await new SimulatedDisk(media).openStore('n1', false))).toEqual(left);
});
