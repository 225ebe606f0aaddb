import { expect } from 'vitest';

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** Follows continuations to the end. */
export async function allPages(bucket, query) {
  const pages = [];
  let continuation;
  do {
    const page = await bucket.query({ ...query, continuation });
    pages.push(page);
    continuation = page.continuation;
    expect(pages.length, 'paging must end').toBeLessThan(5000);
  } while (continuation !== undefined);
  return pages;
}

/** The rows of a query, which must be the same at each plan offset. Pass the ring size as `plans` to try them all. */
export async function rowsUnderEveryPlan(bucket, query, plans = 64) {
  const { rows } = await bucket.query({ ...query, planOffset: 0 });
  const expected = JSON.stringify(rows, spellBigints);
  for (let planOffset = 1; planOffset < plans; planOffset++) {
    const page = await bucket.query({ ...query, planOffset });
    // Comparing text is many times faster than toEqual, which is kept for its diff.
    if (JSON.stringify(page.rows, spellBigints) !== expected) expect(page.rows, `plan ${planOffset}`).toEqual(rows);
  }
  return rows;
}

export async function keysUnderEveryPlan(bucket, query, plans = 64) {
  return (await rowsUnderEveryPlan(bucket, query, plans)).map(({ key }) => key);
}

const spellBigints = (_name, value) => (typeof value === 'bigint' ? { bigint: String(value) } : value);
