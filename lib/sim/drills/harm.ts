import type { Dice } from '../dice.js';
import { HEALING_MS } from '../healing.js';
import { harmStore } from '../harm.js';
import type { Lab } from '../lab.js';
import { keysUpTo, scratchBucket } from './tools.js';

/** Harms one store just after some writes. Amid a run, later writes often cover up what such harm has taken. */
export async function drillHarm(lab: Lab, dice: Dice, spare: readonly string[]): Promise<void> {
  const node = dice.pick(spare);
  const keys = keysUpTo(16);
  const substitute = lab.world.media.copyOf(node);
  for (const key of keys) await scratchBucket(lab).put(key, key);
  // Within a second or so the other nodes forget which keys have changed, and then no sync can restore them.
  await lab.world.clock.sleep(dice.pick([0, 1200, 1200]));
  const harm = dice.pick(['lostTail', 'lostUnrecordedTail', 'rolledBack'] as const);
  await lab.restart(dice.pick(['kill', 'kill', 'close']), () =>
    harmStore(lab, node, harm, { depth: dice.between(1, 12), substitute }),
  );
  await lab.cluster.settle({ timeoutMs: HEALING_MS });
  for (const key of keys) {
    const lacking = (await scratchBucket(lab).inspect(key)).find(({ siblings }) => siblings[0]?.value !== key);
    if (lacking)
      return lab.report('lost-write', `${lacking.node} lacks key ${key} of the drill after ${harm} on ${node}`);
  }
}
