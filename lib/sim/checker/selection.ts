import type { RecordedCondition } from '../history.js';
import { type Bytes, bytesOf, type Content, type Row, type Term, termOf, textOf } from './terms.js';

const KEY_INDEX = '$key';

/** The rows that a query asks for. */
export interface Selection {
  /** The index that holds the rows. `$bucket` is read as all of `$key`. */
  readonly index: string;
  readonly isBelow: (term: Term) => boolean;
  readonly isAbove: (term: Term) => boolean;
  /** Whether a term passes `termRegex`. Undefined where the checker cannot tell. */
  readonly matches: (term: Term) => boolean | undefined;
}

export function selectionOf(condition: RecordedCondition): Selection {
  const index = condition.index.toLowerCase();
  if (index === '$bucket') return selectionOf({ index: KEY_INDEX });
  const [eq, prefix, gt, gte = eq, lt, lte = eq] = (['eq', 'prefix', 'gt', 'gte', 'lt', 'lte'] as const).map((name) => {
    const bound = condition[name];
    return bound === undefined ? undefined : termOf(bound);
  });
  return {
    index,
    isBelow: (term) =>
      (gt !== undefined && term <= gt) || [gte, prefix].some((least) => least !== undefined && term < least),
    isAbove: (term) =>
      (lt !== undefined && term >= lt) ||
      (lte !== undefined && term > lte) ||
      (prefix !== undefined && term > prefix && !String(term).startsWith(String(prefix))),
    matches: matcherOf(condition.termRegex),
  };
}

/** The terms that a sibling gives its key in an index. */
export function termsIn(index: string, key: Bytes, content: Content): Iterable<Term> {
  return index === KEY_INDEX ? [key] : (content.terms.get(index) ?? []);
}

export function gives(index: string, { term, key }: Row, content: Content): boolean {
  return index === KEY_INDEX ? term === key : (content.terms.get(index)?.has(term) ?? false);
}

/** On these characters, `.` and `\s` mean one thing in RE2 and another in JavaScript. */
const DISPUTED_CHARACTER = /[^\S \t\n\f]/;
/** JavaScript backtracks, so it may take exponential time over a repeated group. */
const REPEATED_GROUP = /\)[*+{]/;
const BACKTRACKED_LENGTH_MAX = 16;

function matcherOf(pattern: string | undefined): Selection['matches'] {
  if (pattern === undefined) return () => true;
  let regex: RegExp;
  try {
    // Without `u`, syntax that only RE2 has, such as `\z`, would compile and mean something else.
    regex = new RegExp(pattern, 'u');
  } catch {
    return () => undefined;
  }
  const lengthMax = REPEATED_GROUP.test(pattern) ? BACKTRACKED_LENGTH_MAX : Infinity;
  return (term) => {
    const text = textOf(String(term));
    const isClear = text.length <= lengthMax && !DISPUTED_CHARACTER.test(text) && bytesOf(text) === term;
    return isClear ? regex.test(text) : undefined;
  };
}
