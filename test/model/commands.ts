// The steps of a random history. Each is a fast-check command over a naive model and a real cluster.
import fc from 'fast-check';
import { expect } from 'vitest';
import { nothingRepaired, statesOf } from '../support/healing.js';
import { BucketModel } from '../support/model.js';
import { allPages, collect, rowsUnderEveryPlan } from '../support/queries.js';

export const ringSize = 16;
const nodes = ['n1', 'n2', 'n3', 'n4', 'n5'];

/**
 * `outages` holds every node stopped since the cluster last settled with all of them up. While it has at most two,
 * each partition has a replica that missed nothing, so no call may fail.
 */
export const newModel = () => ({
  bucket: new BucketModel(),
  stopped: new Set(),
  outages: new Set(),
  mayRefuse: ({ outages, stopped }) => outages.size > 2 && stopped.size > 0,
});

export const command = (name, input, run, check = (_model) => true) => ({
  check,
  run,
  toString: () => `${name}(${input === undefined ? '' : fc.stringify(input)})`,
});

export const bucketOf = (real) => real.cluster.bucket('things', { type: 'kind' });

/** Whether the call went through. It may be refused only where the model allows it, and then only without effect. */
export async function attempt(model, real, call) {
  try {
    await call();
    real.counts.answered++;
    if (model.stopped.size > 0) real.counts.answeredInOutage++;
    return true;
  } catch (error) {
    const unavailable = error.code === 'COVERAGE_INCOMPLETE' || error.code === 'QUORUM_UNMET';
    if (!unavailable || !model.mayRefuse(model) || error.outcome === 'unknown') throw error;
    real.counts.refused++;
    return false;
  }
}

const keys = fc.constantFrom('a', 'a\0', 'ab', 'b', 'c', 'd', 'e', 'f', 'é', '\uff5e', '😀', 'z');
const texts = fc.constantFrom('', '\0', 'a', 'a\0', 'ab', 'b', 'é', '\uff5e', '😀');
const integers = fc.constantFrom(-(2n ** 64n), -256, -1, 0, 1, 255, 256, 2n ** 64n);
const oneOrMany = (terms) => fc.oneof(terms, fc.array(terms, { maxLength: 3 }));
const optional = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });

const writes = fc.record({
  key: keys,
  value: fc.nat(999),
  indexes: optional({ t_bin: oneOrMany(texts), n_int: oneOrMany(integers) }),
});

const merged = (...parts) => fc.tuple(...parts).map((objects) => Object.assign({}, ...objects));
const bounds = (terms) =>
  fc.oneof(
    fc.record({ eq: terms }),
    merged(
      fc.oneof(optional({ gt: terms }), optional({ gte: terms })),
      fc.oneof(optional({ lt: terms }), optional({ lte: terms })),
    ),
  );
const textCondition = (index, terms) =>
  merged(
    fc.constant({ index }),
    fc.oneof(bounds(terms), fc.record({ prefix: terms })),
    optional({ termRegex: fc.constantFrom('^a', '^.$', 'b|é') }),
  );
const queries = merged(
  fc.oneof(
    textCondition('t_bin', texts),
    textCondition('$key', keys),
    merged(fc.constant({ index: 'n_int' }), bounds(integers)),
    fc.record({ index: fc.constantFrom('t_bin', 'n_int', '$bucket') }),
  ),
  fc.record({ reverse: fc.boolean(), planOffset: fc.nat(ringSize - 1) }),
);

const put = fc.uniqueArray(writes, { minLength: 1, maxLength: 6, selector: ({ key }) => key }).map((batch) =>
  command('put', batch, async (model, real) => {
    const putOne = async ({ key, value, indexes }) => {
      const stored = await attempt(model, real, () => bucketOf(real).put(key, value, { indexes }));
      if (stored) model.bucket.put(key, value, { indexes });
    };
    await Promise.all(batch.map(putOne));
  }),
);

const remove = keys.map((key) =>
  command('delete', key, async (model, real) => {
    if (await attempt(model, real, () => bucketOf(real).delete(key))) model.bucket.delete(key);
  }),
);

/** Overlapping writes and deletes of one key, which take effect in the order of the calls. */
const hotKey = fc
  .tuple(keys, fc.array(fc.option(writes, { freq: 3 }), { minLength: 2, maxLength: 6 }))
  .map(([key, burst]) =>
    command('hotKey', [key, burst], async (model, real) => {
      const apply = (bucket, write) =>
        write ? bucket.put(key, write.value, { indexes: write.indexes }) : bucket.delete(key);
      const stored = await Promise.all(burst.map((write) => attempt(model, real, () => apply(bucketOf(real), write))));
      for (const [at, write] of burst.entries()) if (stored[at]) apply(model.bucket, write);
    }),
  );

async function expectObject(model, real, key) {
  const object = await bucketOf(real).get(key);
  expect(object && { key: object.key, value: object.value, indexes: object.indexes }).toEqual(model.bucket.get(key));
}

const get = keys.map((key) =>
  command('get', key, (model, real) => attempt(model, real, () => expectObject(model, real, key))),
);

const pages = merged(queries, fc.record({ limit: fc.integer({ min: 1, max: 8 }) })).map((query) =>
  command('pages', query, (model, real) =>
    attempt(model, real, async () => {
      const rows = model.bucket.rows(query);
      const expected = [rows.splice(0, query.limit)];
      while (rows.length > 0) expected.push(rows.splice(0, query.limit));
      expect((await allPages(bucketOf(real), query)).map((page) => page.rows)).toEqual(expected);
    }),
  ),
);

const stream = queries.map((query) =>
  command('stream', query, (model, real) =>
    attempt(model, real, async () => {
      expect(await collect(bucketOf(real).stream(query))).toEqual(model.bucket.rows(query));
    }),
  ),
);

const stop = fc.constantFrom(...nodes).map((node) =>
  command('stop', node, async (model, real) => {
    await real.cluster.stop(node);
    model.stopped.add(node);
    model.outages.add(node);
  }),
);

/** A node that was leaving may have been dropped while it was stopped. */
export async function startNode(model, real, node) {
  if (node in statesOf(real.cluster)) await real.cluster.start(node);
  model.stopped.delete(node);
}

/** Picks among the stopped nodes, so that few starts are wasted on nodes that are up. */
export const start = fc.nat(nodes.length - 1).map((choice) =>
  command(
    'start',
    choice,
    (model, real) => startNode(model, real, [...model.stopped][choice % model.stopped.size]),
    (model) => model.stopped.size > 0,
  ),
);

const settle = fc.constant(
  command('settle', undefined, async (model, real) => {
    const settled = await attempt(model, real, () => real.cluster.settle());
    if (settled && model.stopped.size === 0) model.outages.clear();
  }),
);

export const reopen = fc.constant(
  command('reopen', undefined, async (model, real) => {
    await real.cluster.close();
    real.cluster = await real.open();
    model.stopped.clear();
  }),
);

/** Listing a command twice doubles its share. */
export const dataCommands = [put, put, put, hotKey, remove, get, pages, stream];

/** The commands that any backend can run on a fixed ring. */
export const commands = [...dataCommands, stop, start, start, settle];

/** Ends a history: with every node back, the cluster must settle, and every plan must give the model's answer. */
export async function expectRecovery(model, real) {
  for (const node of model.stopped) await startNode(model, real, node);
  await real.cluster.settle();
  expect(real.cluster.status().behind).toEqual([]);
  expect(await real.cluster.repair()).toEqual(nothingRepaired);
  for (const index of ['t_bin', 'n_int', '$key']) {
    expect(await rowsUnderEveryPlan(bucketOf(real), { index }, ringSize)).toEqual(model.bucket.rows({ index }));
  }
  for (const key of model.bucket.objects.keys()) await expectObject(model, real, key);
}
