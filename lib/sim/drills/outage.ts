import type { Rng } from '../rng.js';
import type { Harness } from '../harness.js';
import { failureOf, keysUpTo, primaryNodes, scratchBucket } from './tools.js';

/** With one node of a settled ring out, every call must succeed, unless it demands that very node. */
export async function drillOutage(harness: Harness, rng: Rng, spare: readonly string[]): Promise<void> {
  const { cluster } = harness;
  const bucket = scratchBucket(harness);
  const keys = keysUpTo(12);
  const node = rng.pick(spare);
  const hostsOf = await primaryNodes(harness);
  const putAll = async (round: number): Promise<void> => {
    for (const key of keys) await bucket.put(key, round, { indexes: { round_int: round } });
  };
  await putAll(1);
  await cluster.settle();
  const way = rng.pick(['stop', 'crash', 'pause', 'drop'] as const);
  if (way === 'stop') await cluster.stop(node);
  if (way === 'crash') await cluster.faults.crash(node);
  if (way === 'pause') cluster.faults.pause(node);
  if (way === 'drop') cluster.faults.drop({ to: node });
  const during = `while ${node} was out by ${way}`;
  harness.expect((await bucket.count({ index: 'round_int', eq: 1 })) === keys.length, `a count was wrong ${during}`);
  await putAll(2);
  for (const key of keys) {
    harness.expect((await bucket.get(key))?.value === 2, `a get was wrong ${during}`);
    if (!hostsOf(bucket.partitionOf(key)).includes(node)) continue;
    const codes = [
      await failureOf(bucket.get(key, { r: 1, pr: 'all' })),
      await failureOf(bucket.put(key, 2, { pw: 'all' })),
    ];
    const isRefused = codes.every((code) => code === 'QUORUM_UNMET' || code === 'TIMEOUT');
    harness.expect(
      isRefused,
      `calls with pr and pw 'all' ended with ${codes.map((code) => code ?? 'success').join(' and ')} ${during}`,
    );
  }
}
