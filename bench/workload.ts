import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import type { Item, Row, Subject } from './subject.js';

/** A query, and its right answer worked out from the items alone. */
export interface Probe {
  ask(subject: Subject): Promise<readonly Row[]>;
  expected(): Row[];
}

/** Queries of one form. No two of them use the same term or range. */
export interface Shape {
  readonly name: string;
  readonly probes: readonly Probe[];
}

export interface Workload {
  readonly items: readonly Item[];
  readonly shapes: readonly Shape[];
}

/** Draws an integer in [0, bound). */
type Draw = (bound: number) => number;

const valueBytes = 200;
const rowsPerGroup = 100;
const pageRows = 100;
const rangeRowsMax = 10_000;

export function makeWorkload(objects: number, seed: number): Workload {
  const generator = xoroshiro128plus(seed);
  generator.jump();
  const draw: Draw = (bound) => uniformInt(generator, 0, bound - 1);
  const items = makeItems(objects, draw);
  return { items, shapes: makeShapes(items, draw) };
}

function makeItems(objects: number, draw: Draw): Item[] {
  // Random text, so that LevelDB's compression does not shrink the values to nothing.
  const text = (length: number): string =>
    Buffer.from(Array.from({ length: Math.ceil(length * 0.75) }, () => draw(256)))
      .toString('base64url')
      .slice(0, length);
  const textLength = valueBytes - JSON.stringify({ text: '' }).length;
  const groups = Math.ceil(objects / rowsPerGroup);
  return shuffled(upTo(objects), draw).map((rank) => ({
    key: text(16),
    value: { text: text(textLength) },
    unique: text(16),
    group: `group-${draw(groups)}`,
    rank,
  }));
}

function makeShapes(items: readonly Item[], draw: Draw): Shape[] {
  const pick = <T>(count: number, from: readonly T[]): T[] => shuffled(from, draw).slice(0, count);
  const ranked = items.map(({ rank, key }) => ({ term: rank, key })).sort((a, b) => a.term - b.term);
  const keysByGroup = new Map<string, string[]>();
  for (const { group, key } of items) {
    keysByGroup.set(group, [...(keysByGroup.get(group) ?? []), key]);
  }
  const half = Math.floor(items.length / 2);
  const rangeRows = Math.min(rangeRowsMax, half);

  return [
    {
      name: 'one row',
      probes: pick(2200, items).map(({ unique, key }) => ({
        ask: (subject) => subject.byUnique(unique),
        expected: () => [{ term: unique, key }],
      })),
    },
    {
      name: `${rowsPerGroup}-row term`,
      probes: pick(1100, [...keysByGroup]).map(([term, keys]) => ({
        ask: (subject) => subject.byGroup(term),
        expected: () => keys.toSorted().map((key) => ({ term, key })),
      })),
    },
    {
      name: `page of ${pageRows}`,
      probes: pick(1100, upTo(half)).map((from) => ({
        ask: (subject) => subject.page(from, pageRows),
        expected: () => ranked.slice(from, from + pageRows),
      })),
    },
    {
      name: `${rangeRows.toLocaleString('en')}-row range`,
      probes: pick(220, upTo(items.length - rangeRows)).map((from) => ({
        ask: (subject) => subject.range(from, from + rangeRows),
        expected: () => ranked.slice(from, from + rangeRows),
      })),
    },
  ];
}

function upTo(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}

function shuffled<T>(values: readonly T[], draw: Draw): T[] {
  return values
    .map((value) => ({ value, order: draw(2 ** 31) }))
    .sort((a, b) => a.order - b.order)
    .map(({ value }) => value);
}
