// Writes a history, printing "key version" after each acknowledgement, and then dies of SIGKILL.
import { readdirSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { writeHistory } from './history.js';
import { BUSY_KEYS, rngOf, NODES } from './model.js';

const plan = JSON.parse(process.argv[2]);
const die = () => process.kill(process.pid, 'SIGKILL');
// The output is synchronous, so the kill can hide at most one write of each key.
const { advance } = await writeHistory(plan, (key, version) => writeSync(1, `${key} ${version}\n`));
if (plan.ending === 'idle') die();

/** A store has two logs while LevelDB turns the older one into a table. */
const isFlushing = (node) =>
  readdirSync(join(plan.base, 'cluster', node)).filter((name) => name.endsWith('.log')).length > 1;

let writesLeft = plan.ending === 'flushing' ? 1000 : 10 + rngOf(plan.seed).below(60);
await Promise.all(
  BUSY_KEYS.map(async (key) => {
    for (;;) {
      await advance(key);
      if (--writesLeft === 0 || (plan.ending === 'flushing' && NODES.some(isFlushing))) die();
    }
  }),
);
