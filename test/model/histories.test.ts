import { join } from 'node:path';
import fc from 'fast-check';
import { openCluster } from 'ringdex';
import { describe, expect, test } from 'vitest';
import { tempDir } from '../support/clusters.js';
import { commands, expectRecovery, newModel, reopen, ringSize } from './commands.js';
import { newRingModel, ringCommands } from './ring-commands.js';

// For a longer hunt: MODEL_SEED=7 MODEL_RUNS=2000 npx vitest run test/model --testTimeout 0
const seed = Number(process.env.MODEL_SEED ?? 1);
const runs = (usual) => Number(process.env.MODEL_RUNS ?? usual);

async function checkHistories(steps, numRuns, newOptions, makeModel = newModel) {
  const counts = { answered: 0, answeredInOutage: 0, refused: 0 };
  const histories = fc.commands(steps, { maxCommands: 80, size: 'max' });
  const agreesWithModel = fc.asyncProperty(histories, async (history) => {
    const options = { ringSize, seed, ...newOptions() };
    const open = () => openCluster(options);
    const model = makeModel();
    const real = { cluster: await open(), open, counts };
    try {
      await real.cluster.createBucketType('kind', { allowMult: false });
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

describe.each([
  { name: 'careful', isCareful: true },
  { name: 'rough', isCareful: false },
])('$name histories on a changing ring agree with a Map', ({ isCareful }) => {
  const makeModel = () => newRingModel(isCareful);

  test('in memory', () =>
    checkHistories(ringCommands, runs(10), () => ({ memory: true, transferBatch: 1 }), makeModel));

  test('on disk, with reopens', () => {
    const parent = tempDir();
    let run = 0;
    const options = () => ({ dir: join(parent, String(run++)), sync: false, transferBatch: 1 });
    return checkHistories([...ringCommands, reopen], runs(2), options, makeModel);
  });
});
