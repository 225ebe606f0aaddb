import { isUtf8 } from 'node:buffer';
import { asBuffer } from '../bytes.js';
import { messageOf, RingdexError, show } from '../errors.js';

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
  let text: string;
  let loss: Loss | undefined;
  try {
    // Stringifying comes first because it refuses cycles.
    text = JSON.stringify(value);
    loss = findLoss(value);
  } catch (cause) {
    throw new RingdexError('ENCODING', `the value cannot be stored as JSON: ${messageOf(cause)}`, { cause });
  }
  if (loss) throw new RingdexError('ENCODING', `value${loss.path} is ${show(loss.found)}, which JSON would change`);
  return text;
}

interface Loss {
  readonly path: string;
  readonly found: unknown;
}

/** The first part of `value` that would not read back as it is. An undefined property reads back as undefined. */
function findLoss(value: unknown): Loss | undefined {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null || Number.isFinite(value)) return;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length; at++) {
      const loss = findLoss(value[at]);
      if (loss) return { path: `[${at}]${loss.path}`, found: loss.found };
    }
    return;
  }
  const fields = value as Record<string, unknown>;
  if (Object.prototype.toString.call(value) !== '[object Object]' || typeof fields.toJSON === 'function') {
    return { path: '', found: value };
  }
  for (const name of Object.keys(fields)) {
    const loss = fields[name] === undefined ? undefined : findLoss(fields[name]);
    if (loss) return { path: `.${name}${loss.path}`, found: loss.found };
  }
  return;
}
