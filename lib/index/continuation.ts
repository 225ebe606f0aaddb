import type { ByteString } from '../bytes.js';
import { RingdexError } from '../errors.js';
import type { Condition } from './condition.js';
import { beyond, contains, type Row, type Span } from './span.js';
import { openToken, sealToken } from './token.js';

/** All that decides which rows a query returns and in what order. A continuation is tied to it. */
export interface Sequence {
  readonly bucket: ByteString;
  readonly condition: Condition;
  readonly reverse: boolean;
}

function scopeOf({ bucket, condition, reverse }: Sequence): string {
  const { index, span, regex } = condition;
  return JSON.stringify([bucket, index, span.gte, span.lt, regex, reverse]);
}

export function continuationAfter(sequence: Sequence, last: Row): string {
  return sealToken(scopeOf(sequence), last);
}

/** The part of the condition's span that a page starting at `continuation` has yet to read. */
export function resume(sequence: Sequence, continuation: unknown): Span {
  const { span } = sequence.condition;
  if (continuation === undefined || continuation === null) return span;
  const opened = openToken(scopeOf(sequence), continuation);
  if (opened === 'damaged') {
    throw new RingdexError('INVALID_CONTINUATION', 'the continuation is damaged: pass it exactly as a page gave it');
  }
  if (opened === 'foreign' || !contains(span, opened.payload)) {
    const message = 'the continuation belongs to another query: its bucket, condition or order differs';
    throw new RingdexError('INVALID_CONTINUATION', message);
  }
  return beyond(span, opened.payload, sequence.reverse);
}
