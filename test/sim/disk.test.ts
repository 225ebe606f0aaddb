import { expect, test } from 'vitest';
import { SimulatedDisk } from '../../lib/sim/disk.js';
import { Media } from '../../lib/sim/media.js';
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
  await store.close();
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

test('a log loses synced batches too, but none from before the store was opened', async () => {
  const media = new Media();
  const disk = new SimulatedDisk(media);
  const first = await disk.openStore('n1', true);
  await first.write(set('a', 'in a table'), true);
  await expect(disk.openStore('n1', false)).rejects.toMatchObject({ kind: 'locked' });
  await first.close();
  const store = await disk.openStore('n1', false);
  for (const value of ['1', '2', '3']) await store.write([...set('b', 'replaced'), ...set('b', value)], true);
  expect(media.diskStates.get('n1').loseTail(2)).toBe(2);
  expect(await contentsOf(store)).toEqual({ a: 'in a table', b: '1' });
  expect(media.diskStates.get('n1').loseTail(9)).toBe(1);
  expect(await contentsOf(store)).toEqual({ a: 'in a table' });
});

test('a power cut can tear a log among its unsynced batches', async () => {
  const media = new Media();
  const store = await new SimulatedDisk(media).openStore('n1', true);
  for (const key of ['a', 'b', 'c']) await store.write(set(key, '1'), false);
  media.cutPower({ below: () => 1 });
  expect(await contentsOf(store)).toEqual({ a: '1', b: '1' });
});
