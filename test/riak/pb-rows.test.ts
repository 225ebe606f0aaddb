import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeRows } from '../../lib/riak/pb/rows.js';
import { decodeBody, encodeFrame, nameOfCode } from '../../lib/riak/pb/schema.js';

const bytes = (text) => Buffer.from(text, 'latin1');
// The lengths lie on both sides of each step in the size of a varint.
const text = fc
  .tuple(fc.uint8Array({ minLength: 1, maxLength: 5 }), fc.constantFrom(0, 1, 60, 127, 128, 16_383, 16_384))
  .map(([fill, length]) => Buffer.alloc(length, fill).toString('latin1'));

test('rows are encoded as protobufjs would, and decode to the same byte strings', () => {
  const property = fc.property(fc.array(fc.record({ term: text, key: text }), { maxLength: 4 }), (rows) => {
    const keys = rows.map(({ key }) => bytes(key));
    const results = rows.map(({ term, key }) => ({ key: bytes(term), value: bytes(key) }));
    const frame = encodeRows('IndexReply', rows, true);
    expect(frame.equals(encodeFrame('IndexReply', { results }))).toBe(true);
    expect(encodeRows('ListKeysReply', rows, false).equals(encodeFrame('ListKeysReply', { keys }))).toBe(true);
    const decoded = decodeBody('IndexRowsReply', frame.subarray(5)).results;
    expect(decoded.map(({ key, value }) => ({ term: key, key: value }))).toEqual(rows);
  });
  fc.assert(property, { seed: 1 });
});

test('a row that is cut short is refused', () => {
  const frame = encodeRows('IndexReply', [{ term: '', key: 'abc' }], false);
  expect(() => decodeBody('IndexRowsReply', frame.subarray(5, -1))).toThrow(/Cannot decode/);
});

test('the code that two replies share is named as Riak names it', () => {
  expect(nameOfCode(26)).toBe('IndexReply');
});
