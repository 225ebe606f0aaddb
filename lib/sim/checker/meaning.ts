// What a query of any shape means, worked out the slow way on one state of one key. Undefined is "cannot tell".
import type { RecordedQueryShape } from '../history.js';
import { type Fields, isFields, stepsOf } from './fields.js';
import { passesTest } from './operators.js';
import { isPlaceIndex, meetsPlace } from './places.js';
import { selectionOf, termsIn } from './selection.js';
import { type Bytes, bytesOf, compareTerms, type Term, textOf } from './terms.js';
import type { Sibling } from './timeline.js';
import { all, any, not, type Verdict } from './verdicts.js';

export { isFields, stepsOf };

/** Whether its rows are keys alone. They are given the empty term here. */
export function isByKey({ and, or, not: negated, index }: RecordedQueryShape): boolean {
  return Boolean(and ?? or ?? negated) || isPlaceIndex(String(index));
}

/** The terms under which a key with these siblings has a row, in the query's order. */
export function termsOfRows(query: RecordedQueryShape, key: Bytes, siblings: readonly Sibling[]): Term[] | undefined {
  if (siblings.length === 0 || query.keys?.every((one) => bytesOf(one) !== key)) return [];
  const { partition } = siblings[0]!.write;
  const isAsked = !query.partitions || (partition === undefined ? undefined : query.partitions.includes(partition));
  const passes = !query.filter || any(siblings.map((sibling) => passesFilter(query.filter!, key, sibling)));
  const matched = isByKey(query) ? holds(query, key, siblings) : true;
  const verdict = all([isAsked, passes, matched]);
  if (!verdict) return verdict === false ? [] : undefined;
  if (isByKey(query)) return [''];
  const terms = matchingTerms({ ...query, index: query.index ?? '$key' }, key, siblings);
  if (query.reverse) terms?.reverse();
  return query.distinct ? terms?.slice(0, 1) : terms;
}

/** The verdicts of the filter and of each condition, which together decide whether a key has a row. */
export function verdictsOf(query: RecordedQueryShape, key: Bytes, siblings: readonly Sibling[]): Verdict[] {
  const { filter, and, or, not: negated } = query;
  const parts = and ?? or ?? (negated && [negated]);
  return [
    filter && any(siblings.map((sibling) => passesFilter(filter, key, sibling))),
    ...(parts?.flatMap((part) => verdictsOf(part, key, siblings)) ?? [holds(query, key, siblings)]),
  ];
}

function holds(query: RecordedQueryShape, key: Bytes, siblings: readonly Sibling[]): Verdict {
  if (query.and) return all(query.and.map((part) => holds(part, key, siblings)));
  if (query.or) return any(query.or.map((part) => holds(part, key, siblings)));
  if (query.not) return not(holds(query.not, key, siblings));
  if (isPlaceIndex(query.index!)) {
    const places = siblings.flatMap(({ content }) => [...termsIn(query.index!.toLowerCase(), key, content)]);
    return any(places.map((place) => meetsPlace(query, String(place))));
  }
  const terms = matchingTerms(query, key, siblings);
  return terms && terms.length > 0;
}

function matchingTerms(condition: RecordedQueryShape, key: Bytes, siblings: readonly Sibling[]): Term[] | undefined {
  const { index, isBelow, isAbove, matches } = selectionOf({ ...condition, index: condition.index! });
  const terms = [...new Set(siblings.flatMap(({ content }) => [...termsIn(index, key, content)]))];
  const within = terms.filter((term) => !isBelow(term) && !isAbove(term));
  return within.some((term) => matches(term) === undefined) ? undefined : within.filter(matches).sort(compareTerms);
}

/** It knows tests of the key, and of a value's fields by paths that pass through no array. */
export function passesFilter(filter: Fields, key: Bytes, sibling: Sibling): Verdict {
  const verdicts = Object.entries(filter).map(([path, test]): Verdict => {
    if (path.startsWith('$')) {
      const parts = (test as Fields[]).map((part) => passesFilter(part, key, sibling));
      return path === '$and' ? all(parts) : path === '$or' ? any(parts) : not(any(parts));
    }
    const [root, ...steps] = stepsOf(path);
    let found: unknown = root === 'key' ? textOf(key) : sibling.content.value;
    if (root !== 'key' && (root !== 'value' || !isFields(found))) return undefined;
    for (const step of steps) {
      if (Array.isArray(found)) return undefined;
      found = isFields(found) && Object.hasOwn(found, step) ? found[step] : undefined;
    }
    return passesTest(found, test);
  });
  return all(verdicts);
}
