import { join } from 'node:path';
import fc from 'fast-check';
import { openCluster } from 'ringdex';
import { expect, test } from 'vitest';
import { tempDir } from '../support/clusters.js';
import { commands, expectRecovery, newModel, reopen, ringSize } from './commands.js';

// For a longer hunt: MODEL_SEED=7 MODEL_RUNS=2000 npx vitest run test/model --testTimeout 0
const seed = Number(process.env.MODEL_SEED ?? 1);
const runs = (usual) => Number(process.env.MODEL_RUNS ?? usual);

async function checkHistories(steps, numRuns, newOptions) {
  const counts = { answered: 0, answeredInOutage: 0, refused: 0 };
  const histories = fc.commands(steps, { maxCommands: 80, size: 'max' });
  const agreesWithModel = fc.asyncProperty(histories, async (history) => {
    const options = { ringSize, seed, ...newOptions() };
    const open = () => openCluster(options);
    const model = newModel();
    const real = { cluster: await open(), open, counts };
    try {
      await fc.asyncModelRun(() => ({ model, real }), history);
      await expectRecovery(model, real);
    } finally {
      await real.cluster.close();
    }
  });
  await fc.assert(agreesWithModel, { seed, numRuns });

  // A store that refused everything, or histories that never stopped a node, would prove nothing.
  expect(counts.answeredInOutage).toBeGreaterThan(numRuns);
  expect(counts.refused).toBeLessThan(counts.answered / 4);
}

test('random histories in memory agree with a Map', () => checkHistories(commands, runs(40), () => ({ memory: true })));

test('random histories on disk, with reopens, agree with a Map', () => {
  const parent = tempDir();
  let run = 0;
  return checkHistories([...commands, reopen], runs(10), () => ({ dir: join(parent, String(run++)), sync: false }));
});
