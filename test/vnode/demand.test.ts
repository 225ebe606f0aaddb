import { expect, test } from 'vitest';
import { Demand } from '../../lib/vnode/demand.js';

function rowsLoadedFor(misses, { isRoomy = true, isStoreLarge = false, limitBytes = 100e6 }) {
  const demand = Object.assign(new Demand({ isRoomy, limitBytes }), { isStoreLarge });
  let rows = 0;
  for (let at = 0; at < misses; at++) {
    demand.noteMiss('index', at % 4, { gte: String(at), lt: 'z' }, undefined, false);
    const wanted = demand.take();
    rows += wanted ? wanted.segments * wanted.rowsEach : 0;
  }
  return rows;
}

test('misses load an index quickly while memory is free, and slowly once it is full', () => {
  expect(rowsLoadedFor(1000, {})).toBeGreaterThan(500_000);
  expect(rowsLoadedFor(1000, { isRoomy: false })).toBeGreaterThan(0);
  expect(rowsLoadedFor(1000, { isRoomy: false })).toBeLessThan(5000);
});

test('a large store loads an index only once its queries have gone on for long enough to pay for that', () => {
  expect(rowsLoadedFor(1000, { isStoreLarge: true })).toBe(0);
  expect(rowsLoadedFor(30_000, { isStoreLarge: true })).toBeGreaterThan(500_000);
});

test('a small budget is soon filled, so a large store waits less for it', () => {
  expect(rowsLoadedFor(1000, { isStoreLarge: true, limitBytes: 1e6 })).toBeGreaterThan(0);
});
