import fc from 'fast-check';
import { BucketModel, compare } from '../support/model.js';

const colours = ['red', 'green', 'blue', 'grå', 'gold'];
const tags = ['a', 'a0', 'a1', 'ab', 'b', 'b1', 'c'];
export const keyAt = (i) => `k${String(i).padStart(4, '0')}`;

/** One version of an object. Some lack an index or a field, and `rare_int` is on few. */
export function version(i, round) {
  const n = i * 31 + round * 17;
  return {
    key: keyAt(i),
    value: { round, n: n % 23, list: [n % 3, n % 4], ...(n % 5 > 0 && { place: { city: colours[n % 4] } }) },
    indexes: {
      ...(n % 11 > 0 && { colour_bin: [colours[n % 5]] }),
      ...(n % 37 === 0 && { rare_int: [n % 3] }),
      size_int: [(n % 41) - 20],
      tag_bin: tags.filter((_, at) => ((n % 127) >> at) & 1),
    },
  };
}

/** Answers any query by testing every object. `objects` maps each key to its siblings. */
export class NaiveBucket {
  objects = new Map();

  constructor(readonly partitionOf) {}

  /** `passes` is the filter, as a function of a value and its key. */
  rows(query, passes) {
    const union = new BucketModel();
    for (const [key, siblings] of this.objects) {
      if (query.keys?.includes(key) === false || query.partitions?.includes(this.partitionOf(key)) === false) continue;
      if (!siblings.some(({ value }) => passes(value, key))) continue;
      const termsOf = (name) => siblings.flatMap(({ indexes }) => indexes[name] ?? []);
      const names = ['colour_bin', 'rare_int', 'size_int', 'tag_bin'];
      union.objects.set(key, {
        key,
        indexes: Object.fromEntries(names.map((name) => [name, [...new Set(termsOf(name))]])),
      });
    }
    if (query.index) {
      const seen = new Set();
      return union.rows(query).filter(({ key }) => !query.distinct || (!seen.has(key) && seen.add(key)));
    }
    const keys = keysOf(union, query).sort(compare);
    return (query.reverse ? keys.reverse() : keys).map((key) => ({ key }));
  }
}

function keysOf(model, { and, or, not, ...condition }) {
  if (condition.index) return model.keys(condition);
  const setsOf = (parts) => parts.map((part) => new Set(keysOf(model, part)));
  const [every, some, none] = [setsOf(and ?? []), or && setsOf(or), setsOf(not ? [not] : [])];
  return [...model.objects.keys()].filter((key) => {
    const has = (set) => set.has(key);
    return every.every(has) && (some?.some(has) ?? true) && !none.some(has);
  });
}

const size = fc.integer({ min: -21, max: 21 });
const condition = fc.oneof(
  fc.constantFrom(...colours).map((eq) => ({ index: 'colour_bin', eq })),
  fc.constantFrom(...tags).map((eq) => ({ index: 'tag_bin', eq })),
  fc.constantFrom('', 'a', 'b').map((prefix) => ({ index: 'tag_bin', prefix })),
  fc.constantFrom(...tags).map((lte) => ({ index: 'tag_bin', lte })),
  fc.constantFrom('1$', '^.$').map((termRegex) => ({ index: 'tag_bin', termRegex })),
  fc.tuple(size, fc.nat(30)).map(([gte, width]) => ({ index: 'size_int', gte, lt: gte + width + 1 })),
  fc.nat(600).map((i) => ({ index: '$key', gt: keyAt(i) })),
  fc.constantFrom({ index: 'rare_int' }, { index: 'rare_int', eq: 1 }, { index: 'absent_bin' }),
);

function compound(depth) {
  const part = depth === 0 ? condition : fc.oneof(condition, condition, compound(depth - 1));
  const parts = fc.array(part, { minLength: 1, maxLength: 3 });
  return fc.oneof(
    parts.map((and) => ({ and })),
    parts.map((or) => ({ or })),
    part.map((not) => ({ not })),
  );
}

/** Each filter comes with a function that means the same. */
const simpleFilter = fc.oneof(
  fc.nat(22).map((n) => [{ 'value.n': { $gte: n } }, (value) => value.n >= n]),
  fc.nat(22).map((n) => [{ 'value.n': { $in: [n, 3] } }, (value) => value.n === n || value.n === 3]),
  fc.nat(3).map((n) => [{ 'value.list': n }, (value) => value.list.includes(n)]),
  fc
    .constantFrom(...colours)
    .map((city) => [{ 'value.place.city': { $ne: city } }, ({ place }) => place?.city !== city]),
  fc.boolean().map(($exists) => [{ 'value.place': { $exists } }, (value) => 'place' in value === $exists]),
  fc.constant([{ key: { $regex: '[0-4]$' } }, (_, key) => key.at(-1) < '5']),
);
const joinedFilter = fc
  .tuple(fc.constantFrom('$and', '$or', '$nor'), simpleFilter, simpleFilter)
  .map(([operator, [left, isLeft], [right, isRight]]) => [
    { [operator]: [left, right] },
    (...given) => {
      const count = Number(isLeft(...given)) + Number(isRight(...given));
      return { $and: count === 2, $or: count > 0, $nor: count === 0 }[operator];
    },
  ]);
const noFilter = fc.constant([undefined, () => true]);
const seldom = (arbitrary) => fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, arbitrary);

/** A query, its filter as a function, and into about how many pages to cut it. */
export const trials = (ringSize, keyCount) =>
  fc
    .record({
      where: fc.oneof(condition, condition, compound(2), compound(1), compound(1), fc.constant(undefined)),
      filtering: fc.oneof(noFilter, noFilter, simpleFilter, joinedFilter),
      pageCount: fc.integer({ min: 1, max: 6 }),
      options: fc.record({
        reverse: fc.boolean(),
        distinct: fc.boolean(),
        order: fc.constantFrom('sorted', 'sorted', 'any'),
        values: fc.constantFrom(undefined, true, ['n']),
        keys: seldom(fc.array(fc.nat(keyCount + 20).map(keyAt), { maxLength: 80, size: 'max' })),
        partitions: seldom(fc.array(fc.nat(ringSize - 1), { maxLength: ringSize })),
        planOffset: fc.nat(ringSize - 1),
      }),
    })
    .map(({ where, filtering: [filter, passes], options, pageCount }) => ({
      query: { ...where, filter: where ? filter : (filter ?? {}), ...options },
      passes,
      pageCount,
    }));
