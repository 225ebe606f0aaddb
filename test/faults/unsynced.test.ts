import { expect, test, vi } from 'vitest';
import { decodeState } from '../../lib/metadata/format.js';
import { openWired } from '../support/wired.js';

test('before a crash loses unsynced writes, the control file knows that the store had them', async () => {
  const { cluster, bucket, disk } = await openWired({ sync: false });
  const [{ node }] = bucket.preflist('k');
  const savedBatches = async () =>
    decodeState((await disk.readMetadata())[0].bytes).members.find(({ name }) => name === node).batches;
  await bucket.put('k', 1, { w: 3 });
  const before = await savedBatches();
  let atLoss;
  vi.spyOn(disk, 'discardStore').mockImplementation(async () => {
    atLoss = await savedBatches();
  });
  await cluster.faults.crash(node, { lose: 'unsynced' });
  expect(atLoss).toBeGreaterThan(before);
});
