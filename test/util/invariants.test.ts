import { copyBucket } from 'ringdex/client';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { QuorumWrite } from '../../lib/kv/quorum-write.js';
import { assert, InvariantError } from '../../lib/util/errors.js';
import { allEnded } from '../../lib/util/mutex.js';
import { openInMemory } from '../support/clusters.js';

afterEach(() => vi.restoreAllMocks());

/** Takes the place of the test runner's listeners for one test, and returns the list that it fills. */
function catchUnhandledRejections() {
  const [caught, listeners] = [[], process.listeners('unhandledRejection')];
  process.removeAllListeners('unhandledRejection').on('unhandledRejection', (error) => caught.push(error));
  onTestFinished(() => {
    process.removeAllListeners('unhandledRejection');
    for (const listener of listeners) process.on('unhandledRejection', listener);
  });
  return caught;
}

test.each([
  ['put', (bucket) => bucket.put('k', 1)],
  [
    'putMany, after another failure',
    (bucket) =>
      bucket.putMany([
        { key: 'k', value: 1 },
        { key: '', value: 1 },
      ]),
  ],
  ['a job', (bucket) => bucket.deleteWhere({ index: '$bucket' })],
  ['copyBucket', (bucket, other) => copyBucket(bucket, other)],
])('a broken invariant reaches the caller of %s as it is, and is not retried', async (name, call) => {
  const cluster = await openInMemory({ ringSize: 8 });
  const bucket = cluster.bucket('b');
  await bucket.put('old', 1);
  const warnings = vi.spyOn(process, 'emitWarning').mockReturnValue();
  const writes = vi.spyOn(QuorumWrite.prototype, 'run').mockImplementation(async () => assert(false, 'all is well'));
  // Nobody need be waiting for a job, so its bug is thrown at the process as well.
  const unhandled = catchUnhandledRejections();
  await expect(call(bucket, cluster.bucket('other'))).rejects.toBeInstanceOf(InvariantError);
  await new Promise(setImmediate);
  expect(unhandled.length > 0).toBe(name === 'a job');
  expect([writes.mock.calls.length, warnings.mock.calls.length]).toEqual([1, 1]);
});

test('of work that ran together, a broken invariant is reported before an earlier failure', async () => {
  const work = [Promise.reject(new Error('first')), Promise.reject(new InvariantError('second'))];
  await expect(allEnded(work)).rejects.toThrow('second');
});
