import { fieldsOf } from '../filter/compare.js';
import { isContainer } from '../filter/path.js';
import type { Condition } from '../index/condition.js';
import type { Row } from '../index/term.js';
import { isRanked, type Selection } from '../protocol/scan.js';
import { beyond, contains, EVERYTHING, type Span, startingWith } from '../util/bytes.js';
import { RingdexError } from '../util/errors.js';
import { openToken, sealToken } from '../util/token.js';

/** All that decides which rows a query returns and in what order. A continuation is tied to it. */
export interface Sequence {
  readonly selection: Selection;
  readonly isUnordered: boolean;
}

export interface Resumption {
  /** What is left to read. */
  readonly span: Span;
  /** The row source's own note of where it was. Undefined at the beginning. */
  readonly mark: string | undefined;
}

function scopeOf({ selection, isUnordered }: Sequence): string {
  const { bucket, where, distinct, reverse, filter, partitions, keys } = selection;
  // A pattern's source and flags are in `$matches`, which is all that the tokens that users hold were sealed with.
  const sealed = (name: string, value: unknown): unknown => (name === '$jsFlags' ? undefined : value);
  const scope = [bucket, where, distinct, reverse, filter, partitions, keys, isUnordered];
  return selection.byValue
    ? JSON.stringify([...scope, inNameOrder(selection.byValue)], sealed)
    : JSON.stringify(scope, filter && sealed);
}

/** The order in which a `where` was written means nothing, so it must not tell one query from another. */
function inNameOrder(data: unknown): unknown {
  if (Array.isArray(data)) return data.map(inNameOrder);
  return isContainer(data)
    ? Object.fromEntries(fieldsOf(data).map(([name, field]) => [name, inNameOrder(field)]))
    : data;
}

export function wholeSpan(selection: Selection): Span {
  if (isRanked(selection)) return EVERYTHING;
  return selection.byKey ? startingWith('\0') : (selection.where as Condition).span;
}

export function continuationAfter(sequence: Sequence, mark: string, last: Row): string {
  return sealToken(scopeOf(sequence), `${mark};${last}`);
}

export function resume(sequence: Sequence, continuation: unknown): Resumption {
  const span = wholeSpan(sequence.selection);
  if (continuation === undefined || continuation === null) return { span, mark: undefined };
  const opened = openToken(scopeOf(sequence), continuation);
  if (opened === 'damaged') {
    throw new RingdexError('INVALID_CONTINUATION', 'the continuation is damaged: pass it exactly as a page gave it');
  }
  const [, mark, last] = (opened !== 'foreign' && /^(\d+,[1-9]\d*,\d+)?;(.*)$/s.exec(opened.payload)) || [];
  if (last === undefined || !contains(span, last)) {
    const message = 'the continuation belongs to another query: its bucket, conditions or order differ';
    throw new RingdexError('INVALID_CONTINUATION', message);
  }
  return { span: beyond(span, last, sequence.selection.reverse), mark };
}
