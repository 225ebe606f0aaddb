// Encodes and decodes values, and refuses those that would not read back as they were written.
import { isUtf8 } from 'node:buffer';
import { asBuffer } from '../util/bytes.js';
import { messageOf, RingdexError, show } from '../util/errors.js';
import { checkLimit, limits } from '../util/limits.js';

export type Encoding = 'json' | 'utf8' | 'buffer';

export const CONTENT_TYPES: Readonly<Record<Encoding, string>> = {
  json: 'application/json',
  utf8: 'text/plain',
  buffer: 'application/octet-stream',
};

/** The bytes to store. They share no memory with `value`. */
export function encodeValue(encoding: Encoding, value: unknown): Uint8Array {
  if (encoding === 'json') return Buffer.from(toJson(value));
  if (encoding === 'buffer') {
    if (value instanceof Uint8Array) return Buffer.from(value);
    throw new RingdexError('ENCODING', `encoding 'buffer' takes a Uint8Array as the value, not ${show(value)}`);
  }
  if (typeof value === 'string' && value.isWellFormed()) return Buffer.from(value);
  throw new RingdexError('ENCODING', `encoding 'utf8' takes a well-formed string as the value, not ${show(value)}`);
}

export function decodeValue(encoding: Encoding, bytes: Uint8Array): unknown {
  if (encoding === 'buffer') return Buffer.from(bytes);
  if (!isUtf8(bytes))
    throw new RingdexError('ENCODING', "the stored value is not UTF-8: read it with encoding 'buffer'");
  const text = asBuffer(bytes).toString();
  if (encoding === 'utf8') return text;
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new RingdexError('ENCODING', "the stored value is not JSON: read it with encoding 'utf8' or 'buffer'", {
      cause,
    });
  }
}

function toJson(value: unknown): string {
  const checker = new JsonChecker();
  let loss: Loss | undefined;
  try {
    loss = checker.findLoss(value);
    if (!loss) return JSON.stringify(value);
  } catch (cause) {
    // A cycle ends the walk by passing the size limit or by filling the stack, whichever comes first.
    const { isInCycle } = checker;
    if (cause instanceof RingdexError && !isInCycle) throw cause;
    const problem = isInCycle ? 'it is a circular structure' : messageOf(cause);
    throw new RingdexError('ENCODING', `the value cannot be stored as JSON: ${problem}`, { cause });
  }
  const problem =
    typeof loss.found === 'bigint'
      ? 'a BigInt, which JSON cannot hold'
      : `${show(loss.found)}, which JSON would change`;
  throw new RingdexError('ENCODING', `value${loss.path} is ${problem}`);
}

/** A part of a value that JSON would change or cannot hold, and the path to it. */
interface Loss {
  readonly path: string;
  readonly found: unknown;
}

/** The sizes of parts this large are remembered. A smaller part costs less to walk again. */
const REMEMBERED_BYTES_MIN = 4096;

/** Walks a value before it is encoded, since shared references can make a small value's JSON too large for the heap. */
class JsonChecker {
  /** The JSON of what has been walked takes at least this many bytes. */
  #bytes = 0;
  #sizes: Map<unknown, number> | undefined;
  readonly #ancestors: unknown[] = [];

  get isInCycle(): boolean {
    return new Set(this.#ancestors).size < this.#ancestors.length;
  }

  /** The first part of `value` that would not read back as it is. An undefined property reads back as undefined. */
  findLoss(value: unknown): Loss | undefined {
    if (typeof value === 'string') return this.#count(value.length + 2);
    if (typeof value === 'boolean' || value === null) return this.#count(4);
    if (Number.isFinite(value)) return this.#count(Number.isInteger(value) && (value as number) ** 2 < 1e4 ? 1 : 3);
    const known = this.#sizes?.get(value);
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
