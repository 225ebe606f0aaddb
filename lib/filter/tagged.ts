// The JSON form of the values that JSON lacks: {"$date": ISO text}, {"$bigint": digits}, {"$base64": bytes} and
// {"$number": "NaN" or "Infinity" or "-Infinity"}. Parsed filters hold their operands in it, and the JSON route speaks it.
import { types } from 'node:util';
import { asBuffer } from '../util/bytes.js';
import { checkLimit, limits } from '../util/limits.js';
import { isContainer } from './path.js';

const NOT_FINITE = ['NaN', 'Infinity', '-Infinity'];

/** The tagged form of a value that needs one, and otherwise undefined. */
export function tagOf(value: unknown): Record<string, string> | undefined {
  if (typeof value === 'bigint') return { $bigint: String(value) };
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : { $number: String(value) };
  if (types.isUint8Array(value)) return { $base64: asBuffer(value).toString('base64') };
  return types.isDate(value) && !Number.isNaN(value.getTime()) ? { $date: value.toISOString() } : undefined;
}

/** Each reads the text of one tag, and returns undefined if that is malformed. */
const READERS: Readonly<Record<string, (text: string) => unknown>> = {
  $bigint(text) {
    // Converting digits takes more than linear time, so their number is checked first.
    checkLimit('termBytesMax', text.length, 'the number of digits in a $bigint');
    return /^-?\d+$/.test(text) ? BigInt(text) : undefined;
  },
  $number: (text) => (NOT_FINITE.includes(text) ? Number(text) : undefined),
  $base64(text) {
    const bytes = Buffer.from(text, 'base64');
    return bytes.toString('base64') === text ? bytes : undefined;
  },
  // A time of day without a zone would mean another moment on another machine.
  $date(text) {
    const isExact = /^([+-]\d\d)?\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.test(text);
    // oxlint-disable-next-line no-restricted-globals -- It does not read the clock.
    const date = new Date(text);
    return isExact && !Number.isNaN(date.getTime()) ? date : undefined;
  },
};

/** A copy of a value, with each part that JSON lacks tagged. */
export function tagged(value: unknown): unknown {
  return tagOf(value) ?? mapParts(value, tagged);
}

/** A copy of JSON data, with its tags read. A tag that is malformed stays as it is. */
export function untagged(data: unknown, depth = 0): unknown {
  // No filter may be nested this deeply, and its parser will say so.
  if (depth > 4 * limits.queryDepthMax) return data;
  const fields = isContainer(data) && !Array.isArray(data) ? Object.entries(data) : [];
  const [[tag, text] = ['']] = fields;
  const isTag = fields.length === 1 && typeof text === 'string' && Object.hasOwn(READERS, tag);
  return (isTag ? READERS[tag]!(text) : undefined) ?? mapParts(data, (part) => untagged(part, depth + 1));
}

function mapParts(value: unknown, map: (part: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => map(item));
  if (!isContainer(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, map(field)]));
}
