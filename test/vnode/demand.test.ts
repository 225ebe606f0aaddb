import { expect, test } from 'vitest';
import { Demand } from '../../lib/vnode/demand.js';

function rowsLoadedFor(misses, { isRoomy, isStoreLarge }) {
  const demand = Object.assign(new Demand({ isRoomy }), { isStoreLarge });
  let rows = 0;
  for (let at = 0; at < misses; at++) {
    demand.noteMiss('index', at % 4, { gte: String(at), lt: 'z' }, undefined, false);
    const wanted = demand.take();
    rows += wanted ? wanted.segments * wanted.rowsEach : 0;
  }
  return rows;
}

test('misses load an index quickly only while it is likely to fit', () => {
  expect(rowsLoadedFor(1000, { isRoomy: true, isStoreLarge: false })).toBeGreaterThan(500_000);
  for (const state of [
    { isRoomy: true, isStoreLarge: true },
    { isRoomy: false, isStoreLarge: false },
  ]) {
    expect(rowsLoadedFor(1000, state)).toBeGreaterThan(0);
    expect(rowsLoadedFor(1000, state)).toBeLessThan(5000);
  }
});
