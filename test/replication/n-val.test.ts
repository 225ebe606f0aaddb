import { describe, expect, test } from 'vitest';
import { churn, expectExact, expectHealed, loaded } from '../support/healing.js';
import { load, sampleObjects } from '../support/model.js';

describe.each(['bucket', 'type'])('the n_val of a %s that holds data', (scope) => {
  async function typed() {
    const bystander = await loaded({ count: 20, ringSize: 8, transferBatch: 2 });
    const { cluster } = bystander;
    await cluster.createBucketType('kind', { allowMult: false });
    const bucket = cluster.bucket('things', { type: 'kind' });
    const setNVal = (nVal) =>
      scope === 'type' ? cluster.updateBucketType('kind', { nVal }) : bucket.setProps({ nVal });
    return { scene: { cluster, bucket, model: await load(bucket, sampleObjects(60)) }, bystander, setNVal };
  }

  test.each([1, 2, 5])('goes from 3 to %i under writes, with exact answers throughout', async (nVal) => {
    const { scene, bystander, setNVal } = await typed();
    const held = scene.cluster.faults.hold({ kind: 'handoff', after: 4 });
    await Promise.all([setNVal(nVal), churn(scene, 1)]);
    await held.reached();
    await expectExact(scene);
    await churn(scene, 2);
    await expectExact(scene);
    held.heal();
    await churn(scene, 3);
    await expectHealed(scene);
    await expectHealed(bystander);
    expect(scene.bucket.preflist('k')).toHaveLength(nVal);
    expect(bystander.bucket.preflist('k')).toHaveLength(3);
  });

  test('goes down and up again unsettled, and the copies it had dropped bring nothing back', async () => {
    const { scene, bystander, setNVal } = await typed();
    for (const [round, nVal] of [1, 4, 2, 5, 3].entries()) {
      await setNVal(nVal);
      await churn(scene, round + 1);
      await expectExact(scene);
    }
    await expectHealed(scene);
    await expectHealed(bystander);
  });
});
