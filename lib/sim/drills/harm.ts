import type { Rng } from '../rng.js';
import { HEALING_MS } from '../healing.js';
import { harmStore } from '../harm.js';
import type { Harness } from '../harness.js';
import { keysUpTo, scratchBucket } from './tools.js';

/** Harms one store just after some writes. Amid a run, later writes often cover up what such harm has taken. */
export async function drillHarm(harness: Harness, rng: Rng, spare: readonly string[]): Promise<void> {
  const node = rng.pick(spare);
  const keys = keysUpTo(16);
  const substitute = harness.world.media.copyOf(node);
  for (const key of keys) await scratchBucket(harness).put(key, key);
  // Within a second or so the other nodes forget which keys have changed, and then no sync can restore them.
  await harness.world.clock.sleep(rng.pick([0, 1200, 1200]));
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
