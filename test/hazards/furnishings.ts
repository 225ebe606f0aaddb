// A little of everything that the metadata holds, for tests that then lose some copy of it.

export const NUMBERS = Array.from({ length: 24 }, (_, n) => n);
export const ALL = { index: 'given_int', gte: 0 };
export const numbered = (value = (n) => ({ n })) =>
  NUMBERS.map((n) => ({ key: `k${n}`, value: value(n), indexes: { given_int: n } }));

/** Leaves a job that has begun, and that will not end by itself within any test. */
export async function furnish(cluster) {
  await cluster.createBucketType('carts', { allowMult: true });
  const things = cluster.bucket('things');
  await things.setProps({ w: 'all' });
  await things.createIndex('n_int', { path: 'n', unique: true });
  await things.putMany([...numbered(), { key: 'gone', value: { n: -1 } }]);
  await things.delete('gone');
  await things.setProps({ w: 2 });
  await cluster.bucket('slow').putMany(numbered());
  await cluster.bucket('slow').updateWhere(ALL, { $inc: { n: 100 } }, { recordsPerSecond: 0.01, background: true });
}

export const FURNISHED = {
  allowMult: true,
  w: 2,
  indexes: [{ name: 'n_int', path: 'n', lookup: true, unique: true, resident: false, state: 'ready' }],
  jobs: [['updateWhere', 'slow', 'running']],
  values: [...NUMBERS.map((n) => ({ n })), null],
  terms: NUMBERS,
};

/** What a cluster holds of all that, in the shape of `FURNISHED`. */
export async function furnishingsOf(cluster) {
  const things = cluster.bucket('things');
  const objects = await things.getMany([...NUMBERS.map((n) => `k${n}`), 'gone']);
  return {
    allowMult: (await cluster.bucketTypeProps('carts')).allowMult,
    w: (await things.props()).w,
    indexes: await things.listIndexes(),
    jobs: cluster.jobs().map((job) => [job.kind, job.bucket, job.progress().state]),
    values: objects.map((object) => object?.value ?? null),
    terms: (await things.query({ index: 'n_int' })).rows.map(({ term }) => term),
  };
}
