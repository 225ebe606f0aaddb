import { isUtf8 } from 'node:buffer';
import { RingdexError } from './errors.js';

/**
 * A string whose every character is one byte, 0 to 255. Keys and terms take this form inside the store:
 * `<` then compares them as LevelDB does, and joining or slicing them allocates no buffers.
 */
export type ByteString = string;

/** Sorts after every byte, so `prefix + AFTER` is the exclusive end of all that starts with `prefix`. */
export const AFTER = '\u0100';

const beyondAscii = /[\u0080-\uffff]/;

export function isAscii(text: string): boolean {
  return !beyondAscii.test(text);
}

/** The UTF-8 bytes of well-formed text. */
export function fromText(text: string): ByteString {
  return isAscii(text) ? text : Buffer.from(text).toString('latin1');
}

export function toText(bytes: ByteString): string {
  return isAscii(bytes) ? bytes : toBytes(bytes).toString();
}

/** A key or term as a handle returns it. Text with its bytes replaced would name something else, so that is refused. */
export function toOutput(bytes: ByteString, binary: boolean): string | Uint8Array {
  if (binary) return toBytes(bytes);
  if (isAscii(bytes)) return bytes;
  const buffer = toBytes(bytes);
  if (isUtf8(buffer)) return buffer.toString();
  const start = buffer.toString('hex', 0, 16);
  throw new RingdexError('ENCODING', `the key or term 0x${start} is not UTF-8: use a bucket handle with binary: true`);
}

export function fromBytes(bytes: Uint8Array): ByteString {
  return asBuffer(bytes).toString('latin1');
}

export function toBytes(bytes: ByteString): Buffer {
  return Buffer.from(bytes, 'latin1');
}

/** A view of the same memory. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

const shorts: (ByteString | undefined)[] = Array.from({ length: 2 ** 14 });

/** A number below 2^14 as two bytes of seven bits, which sort as the numbers do and stay ASCII. */
export function encodeShort(value: number): ByteString {
  return (shorts[value] ??= String.fromCharCode(value >> 7, value & 0x7f));
}

export function decodeShort(bytes: ByteString, at: number): number {
  return (bytes.charCodeAt(at) << 7) | bytes.charCodeAt(at + 1);
}

/** The byte strings in [gte, lt). */
export interface Span {
  readonly gte: ByteString;
  readonly lt: ByteString;
}

export function startingWith(prefix: ByteString): Span {
  return { gte: prefix, lt: prefix + AFTER };
}

export function prefixed(prefix: ByteString, span: Span): Span {
  return { gte: prefix + span.gte, lt: prefix + span.lt };
}

/** What is left of a span once a scan has passed `last`. */
export function beyond(span: Span, last: ByteString, reverse = false): Span {
  return reverse ? { gte: span.gte, lt: last } : { gte: `${last}\0`, lt: span.lt };
}

/** What is left of a span once a scan has come to `next`. */
export function from(span: Span, next: ByteString, reverse: boolean): Span {
  return reverse ? { gte: span.gte, lt: `${next}\0` } : { gte: next, lt: span.lt };
}

export function overlap(one: Span, other: Span): Span {
  return { gte: one.gte > other.gte ? one.gte : other.gte, lt: one.lt < other.lt ? one.lt : other.lt };
}

export function isEmpty({ gte, lt }: Span): boolean {
  return gte >= lt;
}

/** The smallest span that holds all of these, or undefined if there are none. */
export function widest(spans: readonly (Span | undefined)[]): Span | undefined {
  return spans.reduce(
    (one, other) =>
      one && other
        ? { gte: one.gte < other.gte ? one.gte : other.gte, lt: one.lt > other.lt ? one.lt : other.lt }
        : (one ?? other),
    undefined,
  );
}

export function contains(span: Span, bytes: ByteString): boolean {
  return span.gte <= bytes && bytes < span.lt;
}

/** The span of all keys. */
export const EVERYTHING: Span = startingWith('');

/** About how much memory some data takes. */
export function roughBytes(data: unknown): number {
  if (typeof data === 'string' || data instanceof Uint8Array) return data.length;
  if (typeof data !== 'object' || !data) return 8;
  let bytes = 32;
  for (const part of Object.values(data)) bytes += roughBytes(part);
  return bytes;
}
