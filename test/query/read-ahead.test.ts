import { expect, onTestFinished, test, vi } from 'vitest';
import { ScanResults } from '../../lib/query/context.js';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { collect } from '../support/queries.js';

const STREAMS = 40;
const MiB = 1 << 20;
const upTo = (length) => Array.from({ length }, (_, at) => at);

/** Term t belongs to key t mod `objects`. `tally.read` counts the rows that vnodes have sent to any query. */
async function sceneOf({ objects, termsEach = 1, valueBytes = 1 }) {
  const cluster = await openInMemory({ ringSize: 8, nVal: 1, antiEntropy: false, seed: 1 });
  const bucket = cluster.bucket('things', { encoding: 'buffer' });
  await bucket.putMany(
    upTo(objects).map((at) => ({
      key: String(at),
      value: Buffer.alloc(valueBytes, at),
      indexes: { at_int: upTo(termsEach).map((lap) => lap * objects + at) },
    })),
  );
  const tally = { read: 0 };
  const { value: add } = Object.getOwnPropertyDescriptor(ScanResults.prototype, 'add');
  const spy = vi.spyOn(ScanResults.prototype, 'add').mockImplementation(function (chunk) {
    tally.read += chunk.rows.length;
    add.call(this, chunk);
  });
  onTestFinished(() => spy.mockRestore());
  return { cluster, bucket, tally };
}

/** Takes a row from each stream in turn, and returns the rows of each and the most that were ever read but not taken. */
async function zip(streams, tally, count, describe) {
  const taken = streams.map(() => []);
  let [given, heldMax] = [0, 0];
  for (let at = 0; at < count; at++) {
    const results = await Promise.all(streams.map((stream) => stream.next()));
    for (const [which, { value }] of results.entries()) taken[which].push(describe(value));
    given += streams.length;
    heldMax = Math.max(heldMax, tally.read - given);
  }
  return { taken: taken.map((rows) => rows.join()), heldMax };
}

test.each([
  ['in order', {}],
  ['in any order', { order: 'any' }],
])('forty streams of values %s are exact, and hold a bounded number of bytes between them', async (_, options) => {
  const [objects, valueBytes] = [160, 16_384];
  const { bucket, tally } = await sceneOf({ objects, valueBytes });
  const streams = upTo(STREAMS).map(() => bucket.stream({ index: 'at_int', values: true, ...options }));
  const { taken, heldMax } = await zip(
    streams,
    tally,
    objects,
    ({ term, key, value }) => `${term}/${key}/${value.at(-1)}`,
  );

  const expected = upTo(objects).map((at) => `${at}/${at}/${at}`);
  const comparable = (rows) => (options.order ? rows.toSorted() : rows).join();
  for (const rows of taken) expect(comparable(rows.split(','))).toBe(comparable(expected));
  for (const stream of streams) expect((await stream.next()).done).toBe(true);
  // With a full round each, they would hold nearly all of their 100 MiB.
  expect(heldMax * valueBytes).toBeLessThan(24 * MiB);
});

test('forty streams of bare rows are exact, and hold a bounded number of rows between them', async () => {
  const [objects, count] = [200, 3400];
  const { bucket, tally } = await sceneOf({ objects, termsEach: 60 });
  const streams = upTo(STREAMS).map(() => bucket.stream({ index: 'at_int' }));
  const { taken, heldMax } = await zip(streams, tally, count, ({ term, key }) => `${term}/${key}`);
  const expected = upTo(count).map((at) => `${at}/${at % objects}`);
  for (const rows of taken) expect(rows).toBe(expected.join());
  // With a full round each, they would hold well over 300,000.
  expect(heldMax).toBeLessThan(220_000);
});

test('the first row needs a small read, a smaller one among many streams, and a stream that ends gives its share back', async () => {
  const { cluster, bucket, tally } = await sceneOf({ objects: 100, termsEach: 30 });
  const query = { index: 'at_int', values: true };
  const readForFirstRow = async () => {
    const [stream, before] = [bucket.stream(query), tally.read];
    expect((await stream.next()).value.term).toBe(0);
    await stream.return();
    return tally.read - before;
  };
  const alone = await readForFirstRow();
  expect(alone).toBeLessThan(500);

  const endings = {
    finished: (stream) => collect(stream),
    async 'broken out of'(stream) {
      for await (const { term } of stream) if (term === 2) break;
    },
    failed(stream, controller) {
      controller.abort();
      return failure(stream.next(), 'ABORTED');
    },
  };
  for (const [name, end] of Object.entries(endings)) {
    const controllers = upTo(STREAMS).map(() => new AbortController());
    const streams = controllers.map(({ signal }) => bucket.stream({ ...query, lt: 10, signal }));
    await Promise.all(streams.map((stream) => stream.next()));
    expect(await readForFirstRow()).toBeLessThan(alone / 4);
    await Promise.all(streams.map((stream, at) => end(stream, controllers[at])));
    expect(await readForFirstRow(), name).toBe(alone);
  }
  for (const _ of upTo(STREAMS)) await failure(bucket.stream({ ...query, eq: 'text' }).next(), 'INVALID_INDEX');
  expect(await readForFirstRow(), 'refused').toBe(alone);
  expect(cluster.activeQueries()).toEqual([]);
});
