// A service that checks sessions with the cheaper, eventual read. A replica that missed a logout lets the user back in.
import assert from 'node:assert/strict';
import type { Consistency } from 'ringdex';
import type { Scenario } from 'ringdex/sim';
import { retry } from './retry.js';

function scenarioOf(consistency: Consistency): Scenario {
  return async ({ cluster, sleep }) => {
    const sessions = cluster.bucket<{ isOpen: boolean }>('sessions');
    for (const user of ['ann', 'bob', 'cy', 'di', 'ed']) {
      await retry(() => sessions.put(user, { isOpen: true }));
      await sleep(1000);
      await retry(() => sessions.put(user, { isOpen: false }));
      await sleep(100);
      const session = await retry(() => sessions.get(user, { consistency }));
      assert.ok(!session?.value.isOpen, `${user} was let in after logging out`);
    }
  };
}

export const faulty: Scenario = scenarioOf('eventual');

export const mended: Scenario = scenarioOf('current');
