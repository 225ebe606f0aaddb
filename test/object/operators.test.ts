import { expect, test } from 'vitest';
import { applyOperators, parseOperators } from '../../lib/object/operators.js';
import { checkPath } from '../../lib/filter/path.js';

function updated(value, update) {
  const copy = structuredClone(value);
  applyOperators(copy, JSON.parse(JSON.stringify(parseOperators(update))));
  return copy;
}

test.each<[object, unknown, unknown]>([
  [{ $set: { 'a.$[].x': 0 } }, { a: [{ x: 1 }, {}] }, { a: [{ x: 0 }, { x: 0 }] }],
  [{ $set: { 'a.$[].x': 0 } }, { a: [] }, { a: [] }],
  [{ $inc: { 'a.$[].$[]': 1 } }, { a: [[1], [2, 3]] }, { a: [[2], [3, 4]] }],
  [{ $unset: ['a.$[].x'] }, { a: [{ x: 1, y: 2 }, 7] }, { a: [{ y: 2 }, 7] }],
  [{ $unset: { 'a.$[]': '' } }, { a: [1, 2] }, { a: [null, null] }],
  [{ $set: { 'a.3': 1 } }, { a: [0] }, { a: [0, null, null, 1] }],
  [{ $set: { 'a.3': 1, 'a.1.x': 2 } }, { a: [] }, { a: [null, { x: 2 }, null, 1] }],
  [{ $set: { 'a.0': 1 } }, {}, { a: { 0: 1 } }],
  [{ $unset: ['a.5', 'a.length', 'b.c', 'n.x'] }, { a: [1], n: 1 }, { a: [1], n: 1 }],
  [
    { $inc: { valueOf: 1 }, $set: { 'constructor.prototype.x': 1 } },
    {},
    { valueOf: 1, constructor: { prototype: { x: 1 } } },
  ],
  [{ $unset: ['constructor.keys'] }, {}, {}],
  [{ $set: { $schema: 's' } }, {}, { $schema: 's' }],
  [{ $set: { 'a\\.b': 1, a: 2 }, $inc: { 'n\\.m': 1 }, $unset: ['x\\.y'] }, { 'x.y': 1 }, { 'a.b': 1, a: 2, 'n.m': 1 }],
])('%j changes %j to %j', (update, value, expected) => {
  expect(updated(value, update)).toEqual(expected);
  expect([({} as any).x, typeof Object.keys]).toEqual([undefined, 'function']);
});

test.each<[object, unknown, RegExp]>([
  [{ $set: { 'a.$.x': 0 } }, {}, /positional/],
  [{ $unset: ['a.$'] }, {}, /positional/],
  [{ $inc: { 'a.$[big].x': 1 } }, {}, /positional/],
  [{ $set: { 'a.$[].x': 0 } }, {}, /needs an array/],
  [{ $unset: ['a.$[].x'] }, { a: {} }, /needs an array/],
  [{ $unset: ['a.b.$[]'] }, { a: 1 }, /needs an array/],
  [{ $set: { 'a.$[].x': 0 } }, { a: [1] }, /no place/],
  [{ $set: { 'a.x': 0 } }, { a: [] }, /no place/],
  [{ $set: { 'a.x': 0 } }, { a: null }, /no place/],
  [{ $inc: { a: 1 } }, { a: null }, /holds null/],
  [{ $set: { 'a.$[].x': 0, 'a.0.y': 1 } }, {}, /both/],
  [{ $set: { a: 0 }, $unset: ['a.b'] }, {}, /changes a more than once/],
  [{ $set: { 'a.4000000000': 0 } }, { a: [] }, /nulls/],
  [{ $set: { 'a.$[]': 'x'.repeat(2 ** 20) } }, { a: Array.from({ length: 5000 }, () => 0) }, /valueBytesMax/],
  [{ $set: { '__proto__.x': 1 } }, {}, /prototype/],
  [{ $set: { 'value.a\\.b': 1 } }, { 'a.b': 0 }, /write "a\\\\.b"/],
])('refusal %#', (update, value, cause) => expect(() => updated(value, update)).toThrow(cause));

test('an operator that an earlier release saved keeps its meaning', () => {
  const value = {};
  applyOperators(value, [{ op: '$set', path: 'a\\.b', to: 1 }]);
  expect(value).toEqual({ 'a\\': { b: 1 } });
});

test.each([
  [String.raw`files.logo\.svg.size`, ['files', 'logo.svg', 'size']],
  [String.raw`\.env`, ['.env']],
  [String.raw`a\b\\c`, [String.raw`a\b\\c`]],
  [String.raw`a\\.b`, ['a\\', 'b']],
  [String.raw`a\\\.b`, ['a\\.b']],
])('the path %s has the steps %j', (path, steps) => expect(checkPath(path, 'path')).toEqual(steps));
