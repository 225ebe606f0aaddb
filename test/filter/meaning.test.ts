import { expect, test } from 'vitest';
import { compileMatcher } from '../../lib/filter/matcher.js';
import { parseFilter } from '../../lib/filter/parse.js';
import { chooser } from './draw.js';
import { modelMatches } from './model.js';

/** The filter goes through JSON, as that of a saved job does. */
const matcherOf = (filter) => compileMatcher(JSON.parse(JSON.stringify(parseFilter(filter, 'filter'))));

test.each<[string, unknown, unknown, boolean]>([
  ['a', { $elemMatch: { b: { $ne: 1 } } }, [null, { b: 1 }], false],
  ['a', { $elemMatch: { $gt: 4, $lt: 6 } }, [[3, 7]], false],
  ['a', { $elemMatch: { $gt: 4, $lt: 6 } }, [[5]], false],
  ['a', { $elemMatch: { $elemMatch: { $gt: 4, $lt: 6 } } }, [[5]], true],
  ['a', { $elemMatch: {} }, [[1]], true],
  ['a', { $elemMatch: {} }, [1], false],
  ['a', { $elemMatch: { '0.0': 7 } }, [[[7]]], true],
  ['a', { $elemMatch: { length: 1 } }, [[7]], false],
  ['a', { $elemMatch: { generation: 'Z' } }, [{ generation: 'Z' }], true],
  ['a', { $elemMatch: { constructor: 1 } }, [{ constructor: 1 }], true],
  ['a.2024', 4, [{ 2024: 4 }], true],
  ['a.0', 42, [[42]], false],
  ['a.0', 42, [{ 0: [42] }], true],
  ['a.0.0', 42, [[[42]]], false],
  ['a.0.0', 42, [[{ 0: [42] }]], true],
  ['a.00', 42, [42], false],
  ['a.3', null, [1], false],
  ['a.b', null, [1], false],
  ['a.b', null, [{ b: 1 }, {}], true],
  ['a', null, [], false],
  ['a', { $type: 'object' }, { constructor: { name: 'x' } }, true],
  ['a.constructor.name', 'x', { constructor: { name: 'x' } }, true],
  ['a.constructor', { $exists: true }, {}, false],
  ['a', { $mod: [4.5, 0] }, 4, true],
  ['a', { $mod: [4, -1.5] }, -5.5, true],
  ['b', { $lte: null }, 1, true],
  ['b', { $lt: null }, 1, false],
  ['b', { $type: 'null' }, 1, false],
  ['a', { $gt: '\uffff' }, '😀', true],
  ['a', { $gt: [1, 2] }, [1, 'x'], true],
  ['a', { $gt: { b: 1 } }, { b: 2 }, true],
  ['a', { c: 2, b: 1 }, { b: 1, c: 2 }, true],
  ['a', { $in: [1, /^x/] }, ['xy'], true],
  ['a', { $nin: [/^x/] }, 'xy', false],
  ['a', { $all: [/^x/, /y$/] }, ['x', 'y'], true],
  ['a', { $all: [{ $elemMatch: { b: 1 } }, { $elemMatch: { b: 2 } }] }, [{ b: 1 }, { b: 2 }], true],
  ['a', { $exists: 1 }, null, true],
  ['a', { $exists: 0 }, null, false],
  ['a', { $type: ['string', 'bool'] }, true, true],
])('%s: %j on %j is %s', (path, condition, a, expected) => {
  const filter = { [`value.${path}`]: condition };
  expect(matcherOf(filter)({ value: { a } })).toBe(expected);
  expect(modelMatches({ value: { a } }, filter)).toBe(expected);
});

test('types have their codes, and a number is an int or a double as the Node driver of MongoDB stores it', () => {
  const ofType = ($type) => [1, 1.5, 2 ** 31, 's'].filter((value) => matcherOf({ value: { $type } })({ value }));
  expect(['int', 'double', [2, 16]].map(ofType)).toEqual([[1], [1.5, 2 ** 31], [1, 's']]);
});

test.each([
  [{ $mod: [0, 0] }, /divisor/],
  [{ $mod: [0.5, 0] }, /divisor/],
  [{ $size: -1 }, /\$size/],
  [{ $type: [] }, /\$type/],
  [{ $type: 'date' }, /\$type/],
  [{ $exists: 'false' }, /\$exists/],
  [{ $all: [{ $elemMatch: {} }, 1] }, /\$all/],
  [{ $in: [{ $matches: 'a' }] }, /inside a value/],
  [{ $jsFlags: '' }, /unknown operator/],
])('%j is refused', (value, cause) => expect(() => matcherOf({ value })).toThrow(cause));

test('a filter that an earlier release saved keeps its meaning', () => {
  expect(compileMatcher({ 'value.a\\.b': { $eq: 1 } })({ value: { 'a\\': { b: 1 } } })).toBe(true);
  expect(compileMatcher({ key: { $matches: '(?i)^\\pL\\z', $type: 'string' } })({ key: 'é' })).toBe(true);
});

test('10,000 random filters agree with the model', () => {
  const { below, pick, several } = chooser(1);
  const name = () => pick(['a', 'a', 'b', '0', '0', '1', 'constructor']);
  const scalar = () => pick([null, null, 0, 1, 1, 2, -3, 2.5, '', 'x', 'xy', '\uffff', '😀', true, false]);
  const array = (depth) => several(0, 3, () => json(depth - 1));
  const object = (depth) => Object.fromEntries(several(0, 3, () => [name(), json(depth - 1)]));
  const json = (depth) => (depth === 0 ? scalar() : pick([scalar, array, array, object, object])(depth));
  const literal = () => json(pick([0, 0, 0, 1, 2]));
  const regex = () => pick([/^x/, /Y$/i, /^.$/]);
  const listed = () => (below(5) ? literal() : regex());
  const kind = () => pick(['null', 'number', 'string', 'object', 'array', 'bool']);
  const element = (depth) => ({ $elemMatch: below(2) ? operators(depth - 1) : filterOf(depth - 1, [], 0) });
  const simple = [
    ...['$eq', '$ne', '$gt', '$gte', '$lt', '$lte'].map((operator) => () => ({ [operator]: literal() })),
    ...['$in', '$nin', '$all'].map((operator) => () => ({ [operator]: several(0, 2, listed) })),
    () => ({ $exists: pick([true, false, 1, 0]) }),
    () => ({ $type: below(2) ? kind() : several(1, 2, kind) }),
    () => ({ $size: below(3) }),
    () => ({ $mod: [pick([2, -2, 2.5]), pick([0, 1, -1, 0.5])] }),
    () => ({ $regex: regex() }),
  ];
  const nested = [
    element,
    element,
    (depth) => ({ $not: operators(depth - 1) }),
    (depth) => ({ $all: several(1, 2, () => element(depth)) }),
  ];
  const operator = (depth) => pick(depth > 0 && below(2) ? nested : simple)(depth);
  const operators = (depth) => ({ ...operator(depth), ...(below(4) === 0 && operator(depth)) });
  const clause = (depth, root) =>
    depth > 0 && below(6) === 0
      ? [pick(['$and', '$or', '$nor']), several(1, 2, () => filterOf(depth - 1, root, 1))]
      : [[...root, ...several(1 - root.length, 3, name)].join('.'), below(5) ? operators(depth) : listed()];
  const filterOf = (depth, root, least) =>
    Object.fromEntries(several(least, pick([1, 1, 2]), () => clause(depth, root)));

  const documents = Array.from({ length: 250 }, () => ({ value: json(4) }));
  let matched = 0;
  for (let run = 0; run < 10_000; run++) {
    const filter = filterOf(2, ['value'], 1);
    const matches = matcherOf(filter);
    for (const document of several(8, 8, () => pick(documents))) {
      const expected = modelMatches(document, filter);
      if (matches(document) !== expected) expect({ filter, document }).toBe(`a match is ${expected}`);
      matched += Number(expected);
    }
  }
  expect(matched).toBeGreaterThan(10_000);
});
