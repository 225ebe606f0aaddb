// Encodes and decodes values, and refuses those that would not read back as they were written.
import { isUtf8 } from 'node:buffer';
import { Packr } from 'msgpackr/pack';
import { valueKind } from '../filter/compare.js';
import type { Encoded } from '../index/entries.js';
import { asBuffer } from '../util/bytes.js';
import { invalidArgument, messageOf, RingdexError, show, unlessRefused } from '../util/errors.js';
import { checkLimit, limits } from '../util/limits.js';
import { isForeignDate, withOwnDates } from './foreign-dates.js';
import { unpack } from './unpack.js';

export const ENCODINGS = ['json', 'msgpack', 'utf8', 'buffer'] as const;
export type Encoding = (typeof ENCODINGS)[number];

export const CONTENT_TYPES: Readonly<Record<Encoding, string>> = {
  json: 'application/json',
  msgpack: 'application/msgpack',
  utf8: 'text/plain',
  buffer: 'application/octet-stream',
};

/** With these options it writes plain MessagePack, except for a bigint of over 64 bits, which takes an extension type. */
const PACKING = {
  useRecords: false,
  variableMapSize: true,
  skipValues: [undefined],
  useBigIntExtension: true,
  copyBuffers: true,
  structuredClone: false,
};
const packr = new Packr(PACKING);

/** Whether the encoding's values have fields. */
export function isStructured(encoding: Encoding): encoding is 'json' | 'msgpack' {
  return encoding === 'json' || encoding === 'msgpack';
}

export function isMessagePack(contentType: string): boolean {
  return contentType !== CONTENT_TYPES.json && /^application\/(x-|vnd\.)?msgpack\s*(;|$)/i.test(contentType);
}

/** The content type to store. It is what tells MessagePack from JSON, so it must not say otherwise than the encoding. */
export function contentTypeOf(encoding: Encoding, given: string = CONTENT_TYPES[encoding]): string {
  if (!isStructured(encoding) || isMessagePack(given) === (encoding === 'msgpack')) return given;
  throw invalidArgument(`contentType ${show(given)} does not suit encoding '${encoding}': leave it out`);
}

/** Bytes that are taken to be in this encoding. */
export function asEncoded(encoding: Encoding, value: Uint8Array): Encoded {
  return { value, contentType: CONTENT_TYPES[encoding] };
}

/** The bytes to store. They share no memory with `value`. */
export function encodeValue(encoding: Encoding, value: unknown): Uint8Array {
  if (isStructured(encoding)) return encodeStructured(encoding, value);
  if (encoding === 'buffer') {
    if (value instanceof Uint8Array) return Buffer.from(value);
    throw new RingdexError('ENCODING', `encoding 'buffer' takes a Uint8Array as the value, not ${show(value)}`);
  }
  if (typeof value === 'string' && value.isWellFormed()) return Buffer.from(value);
  throw new RingdexError('ENCODING', `encoding 'utf8' takes a well-formed string as the value, not ${show(value)}`);
}

/** A stored value as a handle returns it. Encoding `'msgpack'` reads JSON too, so a bucket can change over gradually. */
export function decodeValue(encoding: Encoding, { value: bytes, contentType }: Encoded): unknown {
  if (encoding === 'buffer') return Buffer.from(bytes);
  if (encoding !== 'utf8' && isMessagePack(contentType)) {
    if (encoding === 'json') throw undecodable("is MessagePack: read it with encoding 'msgpack'");
    try {
      return unpack(packr, asBuffer(bytes));
    } catch (cause) {
      throw undecodable("is not MessagePack: read it with encoding 'buffer'", cause);
    }
  }
  if (!isUtf8(bytes)) throw undecodable("is not UTF-8: read it with encoding 'buffer'");
  const text = asBuffer(bytes).toString();
  try {
    return encoding === 'utf8' ? text : JSON.parse(text);
  } catch (cause) {
    throw undecodable("is not JSON: read it with encoding 'utf8' or 'buffer'", cause);
  }
}

function undecodable(problem: string, cause?: unknown): RingdexError {
  return new RingdexError('ENCODING', `the stored value ${problem}`, { cause });
}

/** What paths see of a stored value, through any handle. It is undefined for one that is neither JSON nor MessagePack. */
export function documentOf(stored: Encoded): unknown {
  return unlessRefused(() => decodeValue('msgpack', stored));
}

function encodeStructured(encoding: 'json' | 'msgpack', value: unknown): Uint8Array {
  const checker = new ValueChecker(encoding);
  const format = encoding === 'json' ? 'JSON' : 'MessagePack';
  let loss: Loss | undefined;
  try {
    loss = checker.findLoss(value);
    if (!loss && encoding === 'json') return Buffer.from(JSON.stringify(value));
    if (!loss) return Buffer.from(packr.pack(checker.hasForeignDate ? withOwnDates(value) : value));
  } catch (cause) {
    // A cycle ends the walk by passing the size limit or by filling the stack, whichever comes first.
    const { isInCycle } = checker;
    if (cause instanceof RingdexError && !isInCycle) throw cause;
    const problem = isInCycle ? 'it is a circular structure' : messageOf(cause);
    throw new RingdexError('ENCODING', `the value cannot be stored as ${format}: ${problem}`, { cause });
  }
  const { found, path } = loss;
  const problem =
    typeof found === 'bigint' ? 'a BigInt, which JSON cannot hold' : `${show(found)}, which ${format} would change`;
  const advice = typeof found !== 'number' && sizeInMessagePack(found) ? ": encoding 'msgpack' keeps it" : '';
  throw new RingdexError('ENCODING', `value${path} is ${problem}${advice}`);
}

/** The least size of a value that MessagePack holds and JSON does not. It is 0 for any other. */
function sizeInMessagePack(value: unknown): number {
  if (value instanceof Uint8Array) return value.length + 2;
  const isKept = typeof value === 'bigint' || typeof value === 'number' || valueKind(value) === 'date';
  return isKept ? 5 : 0;
}

/** A part of a value that its encoding would change or cannot hold, and the path to it. */
interface Loss {
  readonly path: string;
  readonly found: unknown;
}

/** The sizes of parts this large are remembered. A smaller part costs less to walk again. */
const REMEMBERED_BYTES_MIN = 4096;

/** Walks a value before it is encoded, since shared references can make a small value's JSON too large for the heap. */
class ValueChecker {
  /** The JSON of what has been walked takes at least this many bytes. MessagePack can take a few less for each field. */
  #bytes = 0;
  #sizes: Map<unknown, number> | undefined;
  readonly #ancestors: unknown[] = [];
  #hasForeignDate = false;

  constructor(private readonly encoding: 'json' | 'msgpack') {}

  get hasForeignDate(): boolean {
    return this.#hasForeignDate;
  }

  get isInCycle(): boolean {
    return new Set(this.#ancestors).size < this.#ancestors.length;
  }

  /** The first part of `value` that would not read back as it is. An undefined property reads back as undefined. */
  findLoss(value: unknown): Loss | undefined {
    const isJson = this.encoding === 'json';
    if (typeof value === 'string')
      return isJson || value.isWellFormed() ? this.#count(value.length + 2) : { path: '', found: value };
    if (typeof value === 'boolean' || value === null) return this.#count(4);
    if (Number.isFinite(value)) return this.#count(Number.isInteger(value) && (value as number) ** 2 < 1e4 ? 1 : 3);
    const size = isJson ? 0 : sizeInMessagePack(value);
    if (size > 0 && isForeignDate(value)) this.#hasForeignDate = true;
    const known = size || this.#sizes?.get(value);
    if (known !== undefined) return this.#count(known);
    const before = this.#bytes;
    this.#ancestors.push(value);
    const loss = Array.isArray(value) ? this.#inItems(value) : this.#inFields(value as Record<string, unknown>);
    this.#ancestors.pop();
    if (this.#bytes - before >= REMEMBERED_BYTES_MIN) (this.#sizes ??= new Map()).set(value, this.#bytes - before);
    return loss;
  }

  #inItems(items: readonly unknown[]): Loss | undefined {
    this.#count(1);
    for (let at = 0; at < items.length; at++) {
      this.#bytes += 1;
      const loss = this.findLoss(items[at]);
      if (loss) return { path: `[${at}]${loss.path}`, found: loss.found };
    }
    return;
  }

  #inFields(fields: Record<string, unknown>): Loss | undefined {
    if (Object.prototype.toString.call(fields) !== '[object Object]' || typeof fields.toJSON === 'function') {
      return { path: '', found: fields };
    }
    this.#count(1);
    for (const name of Object.keys(fields)) {
      const field = fields[name];
      if (field === undefined) continue;
      if (this.encoding === 'msgpack' && (name === '__proto__' || !name.isWellFormed()))
        return { path: ' has a name that', found: name };
      this.#bytes += name.length + 4;
      const loss = this.findLoss(field);
      if (loss) return { path: `.${name}${loss.path}`, found: loss.found };
    }
    return;
  }

  #count(bytes: number): undefined {
    this.#bytes += bytes;
    if (this.#bytes > limits.valueBytesMax) checkLimit('valueBytesMax', this.#bytes, 'the size of the value so far');
    return undefined;
  }
}
