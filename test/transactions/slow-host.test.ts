import { simulate } from 'ringdex/sim';
import { expect, test } from 'vitest';

// These seeds have slow disks and no fault, and their transactions contend for unique terms.
test.each([
  ['a put that waits for a commit on its rival', 52],
  ['a commit that has waited in line for its locks', 25],
])('%s does not time out on a host that is only slow', async (_, seed) => {
  const { anomalies, history } = await simulate({ seed });
  expect(history.some((entry) => entry.kind === 'transaction')).toBe(true);
  expect(anomalies).toEqual([]);
});
