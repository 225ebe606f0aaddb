// Reads numbers from text, and tells whether a double holds them.
import type { DecimalMark } from './types.js';

/** There is no leading zero or plus, and a bare exponent as in `12E3` is taken for part of a code. */
const PLAIN = /^-?(?:(?:0|[1-9]\d*)(?:[eE][+-]\d+)?|(?:0|[1-9]\d*)?\.\d+(?:[eE][+-]?\d+)?)$/;
const GROUPED = {
  point: /^-?[1-9]\d{0,2}(?:[, '’\u00a0\u202f]\d{3})+(?:\.\d+)?$/,
  comma: /^-?[1-9]\d{0,2}(?:[. '’\u00a0\u202f]\d{3})+(?:,\d+)?$/,
};
const GROUP_MARKS = { point: /[^\d.-]/g, comma: /[^\d,-]/g };
const DOUBLE_DIGITS = 17;

function digitsOf(literal: string): string {
  const digits = literal.replace(/[eE].*|\D/g, '');
  let end = digits.length;
  while (digits[end - 1] === '0') end -= 1;
  return digits.slice(0, end).replace(/^0+/, '');
}

/** Whether a literal survives as a double. `0.10000000000000001` does, since it is how C prints the double 0.1. */
export function isExact(literal: string): boolean {
  if (literal.length <= 15 && !/[eE]/.test(literal)) return true;
  const number = Number(literal);
  if (!Number.isFinite(number)) return false;
  const digits = digitsOf(literal);
  if (digits === digitsOf(String(number))) return true;
  if (digits.length !== DOUBLE_DIGITS || Math.abs(number) > Number.MAX_SAFE_INTEGER) return false;
  return digits === digitsOf(number.toPrecision(DOUBLE_DIGITS));
}

/** The number in a cell, or undefined if there is none or if converting would lose something. */
export function numberIn(cell: string, mark: DecimalMark): number | undefined {
  let literal = cell.replace(/^\u2212/, '-');
  if (GROUPED[mark].test(literal)) literal = literal.replace(GROUP_MARKS[mark], '');
  if (mark === 'comma') {
    if (literal.includes('.')) return undefined;
    literal = literal.replace(',', '.');
  }
  if (!PLAIN.test(literal) || !isExact(literal)) return undefined;
  const number = Number(literal);
  // Adding zero turns -0 into 0, as JSON does.
  return /^-?\d+$/.test(literal) && !Number.isSafeInteger(number) ? undefined : number + 0;
}
