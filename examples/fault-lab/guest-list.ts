// Guests add themselves to a list, a second apart. That is safe only until a slow write lets two of them overlap.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import type { Bucket } from 'ringdex';
import type { Scenario } from 'ringdex/sim';
import { retry } from './retry.js';

const GUESTS = ['ann', 'bob', 'cy', 'di'];

type Join = (lists: Bucket<string[]>, guest: string) => Promise<unknown>;

function scenarioOf(join: Join): Scenario {
  return async ({ cluster, heal }) => {
    const lists = cluster.bucket<string[]>('lists');
    await retry(() => lists.put('party', []));
    await Promise.all(GUESTS.map((guest, at) => setTimeout(1000 * at).then(() => retry(() => join(lists, guest)))));
    await heal();
    assert.deepEqual((await lists.get('party'))?.value.toSorted(), GUESTS);
  };
}

export const faulty: Scenario = scenarioOf(async (lists, guest) => {
  const { value } = (await lists.get('party'))!;
  if (!value.includes(guest)) await lists.put('party', [...value, guest]);
});

/** The put is refused if the list has changed since the get, and `retry` then reads it again. */
export const mended: Scenario = scenarioOf(async (lists, guest) => {
  const { value, context } = (await lists.get('party'))!;
  if (!value.includes(guest)) await lists.put('party', [...value, guest], { ifUnchanged: context });
});
