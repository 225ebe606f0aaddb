import { expect, test } from 'vitest';
import { compileMatcher } from '../../lib/filter/matcher.js';
import { parseFilter } from '../../lib/filter/parse.js';
import { chooser } from './draw.js';

const matches = (value, text) => compileMatcher(parseFilter({ value }, 'filter'))({ value: text });

test.each<[unknown, string, boolean]>([
  [/[\u4e00-\u9fff]/, '中', true],
  [/[\u4e00-\u9fff]/, 'u', false],
  [/a\sb/, 'a\u00a0b', true],
  [/a.b/, 'a\rb', false],
  [/^b$/m, 'a\r\nb\r\n', true],
  [/^..$/, '😀', true],
  [/^.$/u, '😀', true],
  [/^\p{Script=Greek}+$/u, 'αβ', true],
  [/k/i, '\u212a', false],
  [/\bk/iu, '\u212a', true],
  [{ $regex: /^B/i, $options: 'm' }, 'a\nb', true],
  [{ $regex: /^B/i, $options: '' }, 'b', true],
  [{ $regex: '^\\pL\\z' }, 'é', true],
])('%o on %j is %s', (regex, text, expected) => expect(matches(regex, text)).toBe(expected));

test.each([/(?=a)/, /(?<!a)b/, /(a)\1/, /(?<n>a)\k<n>/, /a/y, /^a\n/m, /a{1001}/])('%o is refused', (regex) =>
  expect(() => matches(regex, '')).toThrow(/regex/),
);

test('random patterns match what they do in JavaScript', () => {
  const { below, pick, several } = chooser(2);
  const atoms = String.raw`a k S é 😀 . \s \S \w \W \d [^a] [a-z] [^] [\s\d] \u00e9 \x41 \ud83d \. \0 \cI`.split(' ');
  const loose = ['[]', '\\z', '\\p{L}', '{', '[[:alpha:]]', '[😀]'];
  const letters = [...'aAkKsSzéÉ1 .{\t\n\r\u2028\u00a0\u212aſ😀', '\ud83d'];
  for (let run = 0; run < 400; run++) {
    const flags = ['i', 'm', 's', 'u'].filter(() => below(3) === 0).join('');
    const atom = () => pick(flags.includes('u') || below(5) ? atoms : loose);
    const repeated = () => pick([atom(), atom(), `(${atom()}|${atom()})`]) + pick(['', '', '', '*', '+?', '{1,2}']);
    const source = several(1, 3, () => (below(4) ? repeated() : pick(['^', '$', '\\b']))).join('');
    const regex = new RegExp(source, flags);
    const matcher = compileMatcher(parseFilter({ value: regex }, 'filter'));
    const texts = several(30, 30, () => several(0, 3, () => pick(letters)).join(''));
    expect(
      texts.filter((value) => matcher({ value }) !== regex.test(value)),
      String(regex),
    ).toEqual([]);
  }
});
