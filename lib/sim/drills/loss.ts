import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Rng } from '../rng.js';
import { HEALING_MS } from '../healing.js';
import { harmControlFile } from '../harm.js';
import type { Harness } from '../harness.js';
import { failureOf, keysUpTo, primaryNodes, scratchBucket } from './tools.js';

const LOSSES = 'ringdex:storeLost';

/** Once every store that held a key is gone, reads of it must fail until the loss is accepted. All other keys must stay. */
export async function drillLoss(harness: Harness, rng: Rng): Promise<void> {
  const keys = keysUpTo(16);
  const before = scratchBucket(harness);
  const hostsOf = await primaryNodes(harness);
  const hosts = new Map(keys.map((key) => [key, hostsOf(before.partitionOf(key))]));
  const doomed = [...new Set(hosts.get(rng.pick(keys)))];
  await before.putMany(keys.map((key) => ({ key, value: key })));
  await harness.cluster.settle();
  const isTotal = doomed.length === harness.cluster.status().nodes.length;
  await harness.cluster.close();
  for (const node of doomed) harness.world.media.putBack(node, { diskState: undefined, metadata: undefined });
  if (rng.chance(0.3)) harmControlFile(harness, 'staleControl', 1);
  const reported = new Set<unknown>();
  const note = (event: unknown): void => void reported.add((event as { node: string }).node);
  subscribe(LOSSES, note);
  // Events from the opening come once its caller has had a turn in which to listen.
  const refusal = await failureOf(harness.open().then(() => harness.world.clock.sleep(1))).finally(() =>
    unsubscribe(LOSSES, note),
  );
  harness.expect(
    refusal === (isTotal ? 'CORRUPT' : undefined),
    `opening without ${doomed.join(', ')} ended with ${refusal ?? 'success'}`,
  );
  if (refusal) return;
  harness.expect(
    doomed.every((node) => reported.has(node)),
    'the loss of a store was not reported',
  );
  const { cluster } = harness;
  const bucket = scratchBucket(harness);
  const lost = keys.filter((key) => hosts.get(key)!.every((node) => doomed.includes(node)));
  for (const key of lost)
    harness.expect(
      (await failureOf(bucket.get(key))) === 'COVERAGE_INCOMPLETE',
      `a get of ${key} was not refused, although its stores were lost`,
    );
  harness.expect(
    (await failureOf(bucket.count({ index: '$key' }))) === 'COVERAGE_INCOMPLETE',
    'a count over lost partitions was not refused',
  );

  const { partitionsLost } = await cluster.remove(rng.pick(doomed), { acceptLoss: true });
  await cluster.settle({ timeoutMs: HEALING_MS });
  for (const key of keys) {
    const isLost = lost.includes(key);
    harness.expect(!isLost || partitionsLost.includes(bucket.partitionOf(key)), `the loss of ${key} was not listed`);
    harness.expect(
      (await bucket.get(key))?.value === (isLost ? undefined : key),
      `${key} was wrong once the loss was accepted`,
    );
  }
  await bucket.putMany(lost.map((key) => ({ key, value: key })));
  harness.expect(
    (await bucket.count({ index: '$key' })) === keys.length,
    'a count was wrong once the loss was accepted',
  );
  harness.expect(
    cluster.status().nodes.every(({ state }) => state !== 'stopped'),
    'a node stayed out once the loss was accepted',
  );
}
