// Drills in which stored data is damaged or lost, or must survive a restart.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { isDeepStrictEqual } from 'node:util';
import type { RawBucket, RawSibling } from '../../api/raw.js';
import { limits } from '../../util/limits.js';
import { HEALING_MS } from '../final-checks.js';
import type { Harness } from '../harness.js';
import { NO_FILES } from '../media.js';
import { harmControlFile, harmStore } from '../nemesis.js';
import { nodeNames } from '../recording/cluster.js';
import type { Rng } from '../rng.js';
import { failureOf, keysUpTo, primaryNodes, scratchBucket } from './tools.js';

/** Harms one store just after some writes. Amid a run, later writes often cover up what such harm has taken. */
export async function drillHarm(harness: Harness, rng: Rng, spare: readonly string[]): Promise<void> {
  const node = rng.pick(spare);
  const keys = keysUpTo(16);
  const substitute = harness.media.copyOf(node);
  for (const key of keys) await scratchBucket(harness).put(key, key);
  // Within about a second the other nodes trim their change logs, and then catch-up cannot restore the keys.
  await harness.clock.sleep(rng.pick([0, 1200, 1200]));
  const harm = rng.pick(['lostTail', 'lostUnrecordedTail', 'rolledBack'] as const);
  await harness.restart(rng.pick(['kill', 'kill', 'close']), () =>
    harmStore(harness, node, harm, { depth: rng.between(1, 12), substitute }),
  );
  await harness.cluster.settle({ timeoutMs: HEALING_MS });
  for (const key of keys) {
    const lacking = (await scratchBucket(harness).inspect(key)).find(({ siblings }) => siblings[0]?.value !== key);
    if (lacking)
      return harness.report('lost-write', `${lacking.node} lacks key ${key} of the drill after ${harm} on ${node}`);
  }
}

/** Damages every copy of an object's latest version while one node has the version before, which must not return. */
export async function drillCorruption(harness: Harness, rng: Rng, spare: readonly string[]): Promise<void> {
  const { cluster } = harness;
  const { faults } = cluster;
  const bucket = scratchBucket(harness, 'corruption');
  const hosts = (await primaryNodes(harness))(bucket.partitionOf('k')).filter((node) => spare.includes(node));
  if (hosts.length === 0) return;
  const stale = rng.pick(hosts);
  await bucket.put('k', 'old');
  await cluster.settle();
  faults.drop({ kind: 'handoff' });
  const writes = faults.drop({ kind: 'put', to: stale });
  await bucket.put('k', 'new');
  writes.heal();
  for (const { name: node } of cluster.status().nodes)
    if (node !== stale) await faults.corrupt(bucket, 'k', { node, part: 'object' });

  await failureOf(cluster.repair());
  const getting = bucket.get('k', { r: 1 });
  const failure = await failureOf(getting);
  harness.expect(failure !== undefined || (await getting)?.value === 'new', 'a repair brought back an old version');
}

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
  const isTotal = doomed.length === nodeNames(harness.cluster).length;
  await harness.cluster.close();
  for (const node of doomed) harness.media.putBack(node, NO_FILES);
  if (rng.chance(0.3)) harmControlFile(harness, 'staleControl', 1);
  const reported = new Set<unknown>();
  const note = (event: unknown): void => void reported.add((event as { node: string }).node);
  subscribe(LOSSES, note);
  // The events of an opening are emitted only after its caller has had a turn in which to listen.
  const refusal = await failureOf(harness.open().then(() => harness.clock.sleep(1))).finally(() =>
    unsubscribe(LOSSES, note),
  );
  const expected = isTotal ? 'CORRUPT' : undefined;
  harness.expect(refusal === expected, `opening without ${doomed.join(', ')} ended with ${refusal ?? 'success'}`);
  if (refusal) return;
  const isReported = doomed.every((node) => reported.has(node));
  harness.expect(isReported, 'the loss of a store was not reported');
  const { cluster } = harness;
  const bucket = scratchBucket(harness);
  const lost = keys.filter((key) => hosts.get(key)!.every((node) => doomed.includes(node)));
  for (const key of lost) {
    const code = await failureOf(bucket.get(key));
    harness.expect(code === 'COVERAGE_INCOMPLETE', `a get of ${key} was not refused, although its stores were lost`);
  }
  const countFailure = await failureOf(bucket.count({ index: '$key' }));
  harness.expect(countFailure === 'COVERAGE_INCOMPLETE', 'a count over lost partitions was not refused');

  const { partitionsLost } = await cluster.remove(rng.pick(doomed), { acceptLoss: true });
  await cluster.settle({ timeoutMs: HEALING_MS });
  for (const key of keys) {
    const isLost = lost.includes(key);
    harness.expect(!isLost || partitionsLost.includes(bucket.partitionOf(key)), `the loss of ${key} was not listed`);
    const found = await bucket.get(key);
    harness.expect(found?.value === (isLost ? undefined : key), `${key} was wrong once the loss was accepted`);
  }
  await bucket.putMany(lost.map((key) => ({ key, value: key })));
  const count = await bucket.count({ index: '$key' });
  harness.expect(count === keys.length, 'a count was wrong once the loss was accepted');
  const areAllUp = cluster.status().nodes.every(({ state }) => state !== 'stopped');
  harness.expect(areAllUp, 'a node stayed out once the loss was accepted');
}

/** An object's content type, metadata and attributes, which the history leaves out, must survive a restart. */
export async function drillContents(harness: Harness, rng: Rng): Promise<void> {
  const open = (): RawBucket => harness.unrecorded.rawBucket(Buffer.from('drill'), { encoding: 'buffer' });
  const text = '\ufeff'.padEnd(rng.pick([1, 100]), 'é');
  const pairs = Array.from({ length: rng.pick([1, 20, 20, 2 ** 16]) }, (_, at) => [`m${at}`, at > 0 ? '' : text]);
  const given = { contentType: `text/${text}`, meta: Object.fromEntries(pairs) as Record<string, string> };
  const attributes = [['charset', 'utf-8']] as const;

  await open().put('k', Uint8Array.of(1), given, { attributes });

  const carts = harness.unrecorded.bucket('drill', { type: 'siblings' });
  for (let count = 0; count < limits.siblingsMax; count++) await carts.put('k', count);
  harness.expect((await failureOf(carts.put('k', -1))) === 'LIMIT_EXCEEDED', 'a put went past the limit on siblings');

  await harness.restart(rng.pick(['close', 'kill']));
  const [found] = (await open().get('k'))?.siblings ?? [];
  const shown = found && [found.contentType, found.meta, (found as unknown as RawSibling).raw.attributes];
  const isKept = isDeepStrictEqual(shown, [given.contentType, given.meta, attributes]);
  harness.expect(isKept, 'an object did not keep its metadata');
}
