import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeTerm, encodeTerm, keyOf, termOf } from '../../lib/index/term.js';
import { entriesOf, entryKey, parseEntryKey } from '../../lib/vnode/keys.js';
import { bytes, check, compare, integers } from './terms.js';

function storedKey(kind, term, key) {
  const siblings = [{ entries: [`f\0${encodeTerm(kind, term, 'f')}`], expiresAt: 0 }];
  return entryKey(entriesOf(`\0\x01t\0\x01b${key.toString('latin1')}`, 0, { siblings })[1], 0);
}

describe.each([
  ['bin', bytes],
  ['int', integers],
])('%s terms', (kind, terms) => {
  test('sort by (term, key) as stored, both in JavaScript and in LevelDB', () => {
    const pairs = fc.oneof(
      fc.tuple(terms, terms),
      terms.map((term) => [term, term]),
    );
    check(
      fc.property(pairs, bytes, bytes, ([a, b], keyA, keyB) => {
        const expected = compare(a, b) || compare(keyA, keyB);
        const [left, right] = [storedKey(kind, a, keyA), storedKey(kind, b, keyB)];
        expect(compare(left, right)).toBe(expected);
        expect(compare(Buffer.from(left), Buffer.from(right))).toBe(expected);
      }),
    );
  });

  test('come back from their row, integers as numbers where that is exact', () => {
    check(
      fc.property(terms, bytes, (term, key) => {
        const { row } = parseEntryKey(storedKey(kind, term, key));
        const isSafe = kind === 'int' && -(2n ** 53n) < term && term < 2n ** 53n;
        expect(decodeTerm(kind, termOf(row), true)).toEqual(isSafe ? Number(term) : term);
        expect(keyOf(row)).toBe(key.toString('latin1'));
      }),
    );
  });
});

test('text is the same term as its UTF-8, and comes back', () => {
  check(
    fc.property(fc.string({ unit: 'binary' }), (text) => {
      const encoded = encodeTerm('bin', text, 'f');
      expect(encoded).toBe(encodeTerm('bin', Buffer.from(text), 'f'));
      expect(decodeTerm('bin', encoded, false)).toBe(text);
    }),
  );
});

test('a number is the same term as its bigint', () => {
  check(fc.property(fc.maxSafeInteger(), (n) => encodeTerm('int', n, 'f') === encodeTerm('int', BigInt(n), 'f')));
  expect(encodeTerm('int', -0, 'f')).toBe(encodeTerm('int', 0, 'f'));
});
