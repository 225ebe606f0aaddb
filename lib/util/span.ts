import { AFTER, type ByteString } from './bytes.js';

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

export function contains(span: Span, bytes: ByteString): boolean {
  return span.gte <= bytes && bytes < span.lt;
}

/** The span of all keys. */
export const EVERYTHING: Span = startingWith('');
