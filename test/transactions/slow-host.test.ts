import { simulate } from 'ringdex/sim';
import { expect, test } from 'vitest';

// These seeds have slow disks and no fault.
test.each([
  ['a put among transactions', 2792],
  ['a transaction', 484],
])('%s does not time out on a host that is only slow', async (_, seed) => {
  const { anomalies, history } = await simulate({ seed, operations: 200 });
  expect(history.some((entry) => entry.kind === 'transaction')).toBe(true);
  expect(anomalies).toEqual([]);
});
