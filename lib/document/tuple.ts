// Encodes tuples of values as bytes that sort in MongoDB's order. docs/internals/format.md gives each form.
// A tuple is a run of components. Each ends in `END`, which occurs nowhere else, and none has a zero byte.
import { fieldsOf, foldCase, type Kind, RANKS, valueKind } from '../filter/compare.js';
import { asBuffer, type ByteString, fromText } from '../util/bytes.js';
import { checkLimit, limits } from '../util/limits.js';

export type Direction = 1 | -1;

const END = '\x01';
/** Ends a text or a list within a component. It sorts below all that could go on in its place. */
const STOP = '\x02';

/** An empty array has no item to sort by, and MongoDB puts it before null. */
export const EMPTY = '@';

/** What the encodings of all values of one kind start with. */
export function kindPrefix(kind: Kind): ByteString {
  return String.fromCharCode(65 + RANKS[kind]);
}

/** The ascending encoding of one value. No encoding is the start of another. */
export function encodeOrdered(value: unknown, caseless: boolean, depth = 0): ByteString {
  checkLimit('queryDepthMax', depth, 'the nesting of a value to index, sort or group by');
  const kind = valueKind(value);
  const head = kindPrefix(kind);
  const inner = (part: unknown): ByteString => encodeOrdered(part, caseless, depth + 1);
  switch (kind) {
    case 'null':
      return head;
    case 'nan':
    case 'bool':
      return head + (value ? '1' : '0');
    case 'number':
      return head + encodeNumber(value as number | bigint);
    case 'date':
      return head + encodeNumber((value as Date).getTime());
    case 'string':
      return textPrefix(caseless ? foldCase(value as string) : (value as string)) + STOP;
    case 'binData':
      return head + encodeNumber((value as Uint8Array).length) + asBuffer(value as Uint8Array).toString('hex');
    case 'array':
      return head + (value as unknown[]).map(inner).join('') + STOP;
    case 'object': {
      const field = ([name, held]: [string, unknown]): ByteString =>
        kindPrefix(valueKind(held)) + encodeText(name) + STOP + inner(held);
      return (
        head +
        fieldsOf(value as object)
          .map(field)
          .join('') +
        STOP
      );
    }
  }
}

/** What the encodings of all texts that start with `text` start with. */
export function textPrefix(text: string): ByteString {
  return kindPrefix('string') + encodeText(text);
}

// oxlint-disable-next-line no-control-regex -- These are the bytes that give a tuple its shape.
const LOW_BYTE = /[\x00-\x03]/g;

const PLAIN_TEXT = /^[ -~]*$/;

function encodeText(text: string): ByteString {
  if (PLAIN_TEXT.test(text)) return text;
  const bytes = text.isWellFormed() ? fromText(text) : Array.from(text, encodeCharacter).join('');
  return bytes.replace(LOW_BYTE, (low) => `\x03${String.fromCharCode(low.charCodeAt(0) + 4)}`);
}

/** JSON can hold a lone surrogate, which UTF-8 cannot. It takes the three bytes that its code would. */
function encodeCharacter(character: string): ByteString {
  if (character.isWellFormed()) return fromText(character);
  const code = character.charCodeAt(0);
  return String.fromCharCode(0xed, 0x80 | ((code >> 6) & 0x3f), 0x80 | (code & 0x3f));
}

const EXPONENT_BIAS = 400;
/** A bigint must be below this to be encoded. */
const BIGINT_BOUND = 10n ** BigInt(limits.termBytesMax);

/** A sign, then a decimal exponent and digits, so that numbers and bigints share one order. */
function encodeNumber(number: number | bigint): ByteString {
  const size = number < 0 ? -number : number;
  if (!size) return '2';
  if (size === Infinity) return number < 0 ? '0' : '4';
  if (size >= BIGINT_BOUND) checkLimit('termBytesMax', Infinity, 'the number of digits in a bigint');
  const [digits, exponent] = decimalOf(size);
  const biased = exponent + EXPONENT_BIAS;
  const body = String.fromCharCode(32 + (biased >> 6), 32 + (biased & 63)) + digits + STOP;
  return number < 0 ? `1${flip(body)}` : `3${body}`;
}

function decimalOf(size: number | bigint): [digits: string, exponent: number] {
  if (typeof size === 'number' && size < 2 ** 53) {
    const [mantissa, exponent] = size.toExponential().split('e');
    return [mantissa!.replace('.', ''), Number(exponent)];
  }
  // From here up, a double's shortest digits are not its exact ones.
  const digits = String(BigInt(size));
  return [digits.replace(/(?<!0)0+$/, ''), digits.length - 1];
}

/** Turns the order of each component round. */
export function flip(bytes: ByteString): ByteString {
  let flipped = '';
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes.charCodeAt(at);
    flipped += String.fromCharCode(byte === 1 ? byte : (256 - byte) & 0xff);
  }
  return flipped;
}

/** Makes an encoded value one component of a tuple. */
export function componentOf(encoded: ByteString, direction: Direction): ByteString {
  return (direction === 1 ? encoded : flip(encoded)) + END;
}

/** The first components of a tuple, a row or a bound between rows: `count` of them, or as many as it has. */
export function headOf(bytes: ByteString, count: number): ByteString {
  const termEnd = bytes.includes('\0') ? bytes.indexOf('\0') : bytes.length;
  let length = 0;
  for (let left = count; left > 0; left--) {
    const end = bytes.indexOf(END, length);
    if (end < 0 || end > termEnd) break;
    length = end + 1;
  }
  return bytes.slice(0, length);
}

/** In place of a component, this says that the field has several values. */
export const SEVERAL = `#${END}`;

/** Whether a tuple has a value for every field: none is null, missing, an empty array or `SEVERAL`. */
export function isComplete(tuple: ByteString): boolean {
  return tuple
    .split(END)
    .slice(0, -1)
    .every(({ length }) => length > 1);
}
