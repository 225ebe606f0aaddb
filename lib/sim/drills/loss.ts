import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Dice } from '../dice.js';
import { HEALING_MS } from '../healing.js';
import { harmControlFile } from '../harm.js';
import type { Lab } from '../lab.js';
import { failureOf, keysUpTo, primaryNodes, scratchBucket } from './tools.js';

const LOSSES = 'ringdex:storeLost';

/** Once every store that held a key is gone, reads of it must fail until the loss is accepted. All other keys must stay. */
export async function drillLoss(lab: Lab, dice: Dice): Promise<void> {
  const keys = keysUpTo(16);
  const before = scratchBucket(lab);
  const hostsOf = await primaryNodes(lab);
  const hosts = new Map(keys.map((key) => [key, hostsOf(before.partitionOf(key))]));
  const doomed = [...new Set(hosts.get(dice.pick(keys)))];
  await before.putMany(keys.map((key) => ({ key, value: key })));
  await lab.cluster.settle();
  const isTotal = doomed.length === lab.cluster.status().nodes.length;
  await lab.cluster.close();
  for (const node of doomed) lab.world.media.putBack(node, { platter: undefined, metadata: undefined });
  if (dice.chance(0.3)) harmControlFile(lab, 'staleControl', 1);
  const reported = new Set<unknown>();
  const note = (event: unknown): void => void reported.add((event as { node: string }).node);
  subscribe(LOSSES, note);
  // Events from the opening come once its caller has had a turn in which to listen.
  const refusal = await failureOf(lab.open().then(() => lab.world.clock.sleep(1))).finally(() =>
    unsubscribe(LOSSES, note),
  );
  lab.expect(
    refusal === (isTotal ? 'CORRUPT' : undefined),
    `opening without ${doomed.join(', ')} ended with ${refusal ?? 'success'}`,
  );
  if (refusal) return;
  lab.expect(
    doomed.every((node) => reported.has(node)),
    'the loss of a store was not reported',
  );
  const { cluster } = lab;
  const bucket = scratchBucket(lab);
  const lost = keys.filter((key) => hosts.get(key)!.every((node) => doomed.includes(node)));
  for (const key of lost)
    lab.expect(
      (await failureOf(bucket.get(key))) === 'COVERAGE_INCOMPLETE',
      `a get of ${key} was not refused, although its stores were lost`,
    );
  lab.expect(
    (await failureOf(bucket.count({ index: '$key' }))) === 'COVERAGE_INCOMPLETE',
    'a count over lost partitions was not refused',
  );

  const { partitionsLost } = await cluster.remove(dice.pick(doomed), { acceptLoss: true });
  await cluster.settle({ timeoutMs: HEALING_MS });
  for (const key of keys) {
    const isLost = lost.includes(key);
    lab.expect(!isLost || partitionsLost.includes(bucket.partitionOf(key)), `the loss of ${key} was not listed`);
    lab.expect(
      (await bucket.get(key))?.value === (isLost ? undefined : key),
      `${key} was wrong once the loss was accepted`,
    );
  }
  await bucket.putMany(lost.map((key) => ({ key, value: key })));
  lab.expect((await bucket.count({ index: '$key' })) === keys.length, 'a count was wrong once the loss was accepted');
  lab.expect(
    cluster.status().nodes.every(({ state }) => state !== 'stopped'),
    'a node stayed out once the loss was accepted',
  );
}
