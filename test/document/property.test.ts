import { inspect } from 'node:util';
import fc from 'fast-check';
import { openCluster } from 'ringdex';
import { expect, test } from 'vitest';
import { compare, groupsOf, keysOf } from './model.js';

// For a longer hunt: DOCUMENT_SEED=7 DOCUMENT_RUNS=1000 npx vitest run test/document/property
const seed = Number(process.env.DOCUMENT_SEED ?? 1);
const numRuns = Number(process.env.DOCUMENT_RUNS ?? 12);

const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const integer = fc.integer({ min: -1, max: 3 });
const text = fc.constantFrom('', 'a', 'A', 'ab', 'a\0', 'b', 'é', 'E\u0301', 'ß', 'SS', '\u{1f600}', '\uffff');
const beyondJson = fc.constantFrom(2n, -7n, new Date(0), new Date(-5), Buffer.of(1), Buffer.of(0, 0), NaN, Infinity);

function arbitraries(encoding) {
  const other = fc.constantFrom(null, true, false, 0.5, -10.5, 100);
  const scalar = weighted([8, integer], [4, text], [2, other], [encoding === 'json' ? 0 : 3, beyondJson]);
  const inner = fc.record({ x: scalar, y: integer }, { requiredKeys: [], noNullPrototype: true });
  const list = fc.array(weighted([8, scalar], [1, fc.array(integer, { maxLength: 1 })]), { maxLength: 3 });
  const field = weighted([10, scalar], [3, list], [1, inner]);
  const value = fc.record(
    {
      a: field,
      b: field,
      c: weighted([3, inner], [2, fc.array(inner, { maxLength: 3 })], [1, scalar]),
      n: weighted([4, integer], [1, fc.array(integer, { maxLength: 3 })]),
      s: text,
    },
    { requiredKeys: [], noNullPrototype: true },
  );
  const path = weighted([5, fc.constantFrom('a', 'b')], [2, fc.constantFrom('c.x', 'n', 's')]);
  const operand = weighted([12, scalar], [1, inner], [1, fc.array(integer, { maxLength: 2 })]);
  const one = (name, held) => fc.record({ [name]: held }, { noNullPrototype: true });
  const range = fc
    .tuple(fc.constantFrom('$gt', '$gte'), fc.constantFrom('$lt', '$lte'), integer, fc.nat(3))
    .map(([low, high, from, width]) => ({ [low]: from, [high]: from + width }));
  const tester = weighted(
    [6, operand],
    [3, one('$in', fc.array(operand, { maxLength: 4 }))],
    [4, fc.constantFrom('$gt', '$gte', '$lt', '$lte').chain((name) => one(name, operand))],
    [3, range],
    [1, fc.oneof(one('$ne', operand), one('$exists', fc.boolean()), one('$all', fc.array(scalar, { maxLength: 2 })))],
    [1, fc.oneof(one('$regex', fc.constantFrom(/^a/, /^ab?/, /^A/i, /b/)), one('$elemMatch', range))],
  );
  const clauses = (prefix) =>
    fc
      .array(fc.tuple(path, tester), { maxLength: 2 })
      .map((pairs) => Object.fromEntries(pairs.map(([name, held]) => [prefix + name, held])));
  const where = weighted(
    [8, clauses('')],
    [
      2,
      fc
        .tuple(clauses(''), fc.array(clauses(''), { minLength: 1, maxLength: 3 }))
        .map(([all, $or]) => ({ ...all, $or })),
    ],
    [1, fc.tuple(clauses(''), clauses('')).map(([all, no]) => ({ $and: [all], $nor: [no] }))],
    [1, one('c', one('$elemMatch', one('x', scalar)))],
  );
  const keys = fc
    .uniqueArray(fc.tuple(path, fc.constantFrom(1, -1)), { minLength: 1, maxLength: 3, selector: ([name]) => name })
    .map(Object.fromEntries);
  const rarely = (arbitrary) => weighted([4, fc.constant(undefined)], [1, arbitrary]);
  const yes = fc.constant(true);
  const options = fc.record({
    include: fc.option(fc.subarray(['a', 'b', 'c', 'n', 's']), { nil: undefined, freq: 2 }),
    where: rarely(fc.constantFrom({ a: { $gte: 0 } }, { b: 1 }, { a: { $exists: true } }, { s: { $in: ['a', 'b'] } })),
    caseless: rarely(yes),
    lookup: rarely(yes),
    resident: rarely(yes),
  });
  const selector = {
    where,
    filter: rarely(clauses('value.')),
    caseless: rarely(yes),
    keys: weighted([15, fc.constant(undefined)], [1, fc.constant(['k0', 'k1', 'k2', 'k3', 'k5', 'k8'])]),
  };
  const query = fc.record({
    ...selector,
    sort: fc.option(keys, { nil: undefined, freq: 3 }),
    reverse: rarely(yes),
    values: fc.constantFrom(undefined, true, ['a'], ['b', 'n']),
    limit: fc.constantFrom(undefined, 1, 2, 7),
  });
  const measure = fc.oneof(
    fc.constant({ $count: true }),
    fc.constantFrom('$sum', '$avg', '$min', '$max').chain((name) => one(name, path)),
  );
  const aggregate = fc.record({
    ...selector,
    groupBy: fc.subarray(['a', 'b', 's'], { maxLength: 2 }),
    compute: fc.record({ p: measure, q: measure }),
  });
  const many = (arbitrary, length) => fc.array(arbitrary, { minLength: length, maxLength: length });
  const siblings = weighted([9, many(value, 1)], [1, many(value, 2)]);
  return fc.record({
    objects: many(siblings, 50),
    indexes: many(fc.tuple(keys, options), 5),
    queries: many(query, 14),
    aggregates: many(aggregate, 4),
  });
}

/** Follows the continuations. `between` runs before each later page. */
async function readPages(bucket, query, between) {
  const rows = [];
  for (let continuation; ; await between?.()) {
    const page = await bucket.query({ ...query, continuation });
    rows.push(...page.rows);
    expect(page.rows.length).toBe(
      page.continuation ? query.limit : Math.min(page.rows.length, query.limit ?? Infinity),
    );
    if (!(continuation = page.continuation)) return rows;
  }
}

async function checkAll(bucket, objects, { queries, aggregates }, seen) {
  for (const query of queries) {
    const [expected, label] = [keysOf(objects, query), inspect(query, { depth: 9 })];
    const rows = await readPages(bucket, query);
    expect(
      rows.map(({ key }) => key),
      label,
    ).toEqual(expected);
    for (const { key, value } of query.values ? rows.filter((row) => !row.siblings) : []) {
      const kept = Object.entries(objects.get(key)[0]).filter(
        ([name]) => query.values === true || query.values.includes(name),
      );
      expect(value, label).toEqual(Object.fromEntries(kept));
    }
    const whole = { ...query, limit: undefined };
    expect(await bucket.count(whole), label).toBe(expected.length);
    const streamed = [];
    for await (const { key } of bucket.stream(whole)) streamed.push(key);
    expect(streamed, label).toEqual(expected);
    seen.rows += expected.length;
    seen[(await bucket.explain(query)).route] += 1;
  }
  for (const query of aggregates) {
    const [found, expected] = [await bucket.aggregate(query), groupsOf(objects, query)];
    const totals = (results) => results.map(({ p, q }) => [p, q]);
    const groups = (results) => results.map(({ group }) => group);
    const label = inspect({ query, found, expected }, { depth: 9 });
    expect(
      [compare(totals(found), totals(expected)), compare(groups(found), groups(expected), query.caseless)],
      label,
    ).toEqual([0, 0]);
  }
}

async function checkDrawn(encoding, drawn, seen) {
  const cluster = await openCluster({ memory: true, ringSize: 8, seed, transferBatch: 1, timeoutMs: 60_000 });
  try {
    const bucket = cluster.bucket('things', { encoding });
    await bucket.setProps({ allowMult: true });
    const objects = new Map(drawn.objects.map((values, at) => [`k${at}`, values]));
    const store = async (entries) => {
      for (const [key, values] of entries) for (const value of values) await bucket.put(key, value);
    };
    await store([...objects].slice(0, 30));
    await checkAll(bucket, new Map([...objects].slice(0, 30)), drawn, { ...seen });
    // Some objects are indexed by the builds, and the rest by their own writes.
    await bucket.createIndex('n_int', { path: 'n' });
    await bucket.createIndex('s_bin', { path: 's', lookup: true });
    for (const [at, [keys, options]] of drawn.indexes.entries())
      await bucket.createIndex(keys, { ...options, name: `i${at}` });
    await cluster.stop('n1');
    await store([...objects].slice(30));
    await checkAll(bucket, objects, drawn, seen);

    await cluster.start('n1');
    const handoff = cluster.faults.hold({ kind: 'handoff', after: 10 });
    await cluster.join('n6');
    await checkAll(bucket, objects, drawn, seen);
    seen.handoffs += Number(cluster.status().transfers.length > 0);
    handoff.heal();

    const names = (await bucket.listIndexes()).map(({ name }) => name);
    for (const query of drawn.queries) {
      const rows = await readPages(bucket, query, () => names.length > 0 && bucket.dropIndex(names.shift()));
      expect(rows.map(({ key }) => key)).toEqual(keysOf(objects, query));
    }
  } finally {
    await cluster.close();
  }
}

test.each(['json', 'msgpack'])(
  'in %s, rows and aggregates equal a naive model whatever the indexes and the ring',
  async (encoding) => {
    const seen = { rows: 0, index: 0, lookup: 0, keys: 0, 'bucket scan': 0, handoffs: 0 };
    const property = fc.asyncProperty(arbitraries(encoding), (drawn) => checkDrawn(encoding, drawn, seen));
    await fc.assert(property, {
      seed,
      numRuns: numRuns / 2,
      endOnFailure: true,
      reporter: ({ failed, errorInstance }) => {
        if (failed) throw errorInstance;
      },
    });
    // Queries that found nothing, or that no index served, would prove little.
    expect(seen.rows).toBeGreaterThan(50 * numRuns);
    expect(seen.index).toBeGreaterThan(seen['bucket scan']);
    expect(seen.handoffs).toBeGreaterThan(numRuns / 4);
  },
);
