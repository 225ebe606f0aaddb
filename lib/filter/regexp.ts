// Runs a JavaScript RegExp on RE2, in linear time and with JavaScript's meaning. The two agree on groups, alternatives
// and repeats, but not on which characters `.`, `\s`, a class or a letter of either case stands for. So JavaScript is
// asked what each such atom matches, and RE2 is given those characters as a plain class.
import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import type { Matcher } from '../index/regex.js';
import { invalidArgument, messageOf } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';

type Range = readonly [first: number, last: number];

const UNSUPPORTED = String.raw`(?<unsupported>\\[1-9]|\\k<|\\c(?![A-Za-z])|\(\?(?:<[=!]|[^:<]))`;
const STRUCTURE = String.raw`(?<group>\((?:\?:|\?<[^>]*>)?)|(?<syntax>[)|*+?^$]|\\[bB]|\{\d+(?:,\d*)?\})`;
const ATOM = String.raw`\[(?:[^\\\]]|\\.)*\]|\\u[\dA-Fa-f]{4}|\\x[\dA-Fa-f]{2}|\\c.|\\0[0-7]{0,2}|\\?.`;
const UNICODE_ATOM = String.raw`\\[upP]\{[^}]*\}|\\u[Dd][89ABab]..\\u[Dd][C-Fc-f]..`;
const TOKENS = new RegExp(`${UNSUPPORTED}|${STRUCTURE}|${ATOM}`, 'gs');
const UNICODE_TOKENS = new RegExp(`${UNSUPPORTED}|${STRUCTURE}|${UNICODE_ATOM}|${ATOM}`, 'gsu');

const LINE_ENDS = [0x0a, 0x0d, 0x2028, 0x2029];
const SURROGATES: Range = [0xd800, 0xdfff];
/** Without the `u` flag, each half of a surrogate pair is a character. RE2 sees them apart once moved up this far. */
const SURROGATE_SHIFT = 0x10000;

// Every chunk of a scan asks for the same pattern again, and patterns share their atoms.
const matchers = new LRUCache<string, Matcher>({ max: 256 });
const atoms = new LRUCache<string, Range[]>({ max: 256 });

/** `flags` may have i, m, s and u. What RE2 cannot do, such as a lookahead or a backreference, is refused. */
export function compileRegExp(source: string, flags: string, subject = 'the regex'): Matcher {
  return cached(matchers, `${flags}/${source}`, () => {
    checkLimit('regexLengthMax', source.length, `the length of ${subject}`);
    try {
      return translate(source, flags);
    } catch (cause) {
      throw invalidArgument(`${subject}, /${source}/${flags}, cannot run on RE2: ${messageOf(cause)}`);
    }
  });
}

function translate(source: string, flags: string): Matcher {
  const isUnicode = flags.includes('u');
  const tokens = [...source.matchAll(isUnicode ? UNICODE_TOKENS : TOKENS)];
  const seesLines = flags.includes('m') && tokens.some(([token]) => token === '^' || token === '$');
  const parts = tokens.map(({ 0: token, groups }) => {
    if (groups!.unsupported) throw new Error(`it has ${token}, and RE2 has no lookaround or backreferences`);
    if (groups!.group) return '(?:';
    if (groups!.syntax) return token.replace(/\d+/g, (count) => String(Number(count)));
    const ranges = rangesOf(token, flags.replace('m', ''));
    if (seesLines && new Set(LINE_ENDS.map((end) => ranges.some((range) => isWithin(end, range)))).size > 1)
      throw new Error(`with the m flag, ${token} cannot tell one kind of line end from another: give $regex a string`);
    return classOf(isUnicode ? ranges : ranges.flatMap(withSurrogatesShifted));
  });
  const regex = RE2JS.compile(`${seesLines ? '(?m)' : ''}${parts.join('')}`);
  const foldsToAscii = isUnicode && flags.includes('i');
  return (given) => {
    let text = isUnicode ? given : given.replace(/[\ud800-\udfff]/g, shifted);
    // RE2 ends a line only at \n.
    if (seesLines) text = text.replace(/[\r\u2028\u2029]/g, '\n');
    // With these flags, JavaScript's \b takes the long s and the kelvin sign for the letters that they fold to.
    if (foldsToAscii) text = text.replaceAll('\u017f', 's').replaceAll('\u212a', 'k');
    return regex.test(text);
  };
}

/** The characters that an atom matches, ascending. An atom takes one character, so this search cannot backtrack. */
function rangesOf(atom: string, flags: string): Range[] {
  const isUnicode = flags.includes('u');
  const isLiteral = !/^[\\[.]/.test(atom);
  if (isLiteral && !flags.includes('i')) return [[atom.codePointAt(0)!, atom.codePointAt(0)!]];
  return cached(atoms, `${flags}/${atom}`, () => {
    const runs = new RegExp(`${atom}{1,4096}`, `${flags}g`);
    // A letter's other cases lie in the first two planes.
    const texts = alphabet(isUnicode ? (isLiteral && atom < '\ud800' ? 2 : 17) : 1);
    const ranges: [number, number][] = [];
    for (const [run] of texts.flatMap((text) => [...text.matchAll(runs)])) {
      const first = run.codePointAt(0)!;
      const last = first + run.length / (first > 0xffff ? 2 : 1) - 1;
      if (ranges.at(-1)?.[1] === first - 1) ranges.at(-1)![1] = last;
      else ranges.push([first, last]);
    }
    return ranges;
  });
}

const alphabetParts: string[] = [];

/** Every character of the first planes, in order. The first plane is cut in two, so that no surrogates pair up. */
function alphabet(planes: number): string[] {
  if (alphabetParts.length === 0) alphabetParts.push(textOf([0, 0xdbff]), textOf([0xdc00, 0xffff]));
  for (let plane = alphabetParts.length - 1; plane < planes; plane++)
    alphabetParts.push(textOf([plane * 0x10000, plane * 0x10000 + 0xffff]));
  return alphabetParts.slice(0, planes + 1);
}

function textOf([first, last]: Range): string {
  const characters: string[] = [];
  for (let code = first; code <= last; code++) characters.push(String.fromCodePoint(code));
  return characters.join('');
}

function shifted(surrogate: string): string {
  return String.fromCodePoint(surrogate.charCodeAt(0) + SURROGATE_SHIFT);
}

function withSurrogatesShifted(range: Range): Range[] {
  const [first, last] = [Math.max(range[0], SURROGATES[0]), Math.min(range[1], SURROGATES[1])];
  return first > last ? [range] : [range, [first + SURROGATE_SHIFT, last + SURROGATE_SHIFT]];
}

function isWithin(code: number, [first, last]: Range): boolean {
  return first <= code && code <= last;
}

function classOf(ranges: readonly Range[]): string {
  if (ranges.length === 0) return String.raw`[^\x00-\x{10ffff}]`;
  return `[${ranges.map((range) => range.map((code) => `\\x{${code.toString(16)}}`).join('-')).join('')}]`;
}

function cached<Value extends object>(cache: LRUCache<string, Value>, key: string, make: () => Value): Value {
  const known = cache.get(key);
  if (known) return known;
  const value = make();

  cache.set(key, value);
  return value;
}
