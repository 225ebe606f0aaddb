// A naive model of queries: the rows that one state of one key gives. Undefined means that the model cannot tell.
import type { RecordedQueryShape } from '../history.js';
import { all, any, not, passesFilter, passesWhere, type Truth } from './filter.js';
import { isPlaceIndex, meetsPlace } from './places.js';
import { selectionOf, termsIn } from './selection.js';
import { type Bytes, bytesOf, compareTerms, type Term } from './terms.js';
import type { Sibling, States } from './timeline.js';

/** Whether the query's rows are keys without terms. The checker gives such rows the empty term. */
export function isByKey(query: RecordedQueryShape): boolean {
  const { and, or, not: negated, index, compute } = query;
  return Boolean(and ?? or ?? negated ?? compute) || isPlaceIndex(String(index)) || sortOf(query).length > 0;
}

export function sortOf({ sort = {} }: RecordedQueryShape): (readonly [path: string, direction: number])[] {
  return Array.isArray(sort) ? sort : Object.entries(sort);
}

/** The terms under which a key with these siblings has a row, in the query's order. */
export function termsOfRows(query: RecordedQueryShape, key: Bytes, siblings: readonly Sibling[]): Term[] | undefined {
  if (siblings.length === 0 || query.keys?.every((one) => bytesOf(one) !== key)) return [];
  const { partition } = siblings[0]!.write;
  const isAsked = !query.partitions || (partition === undefined ? undefined : query.partitions.includes(partition));
  const passes = !query.filter || any(siblings.map((sibling) => passesFilter(query.filter!, key, sibling)));
  const matched = isByKey(query) ? holds(query, key, siblings) : true;
  const truth = all([
    isAsked,
    passes,
    matched,
    !query.where || any(siblings.map((sibling) => passesWhere(query, sibling))),
  ]);
  if (!truth) return truth === false ? [] : undefined;
  if (isByKey(query)) return [''];
  const terms = matchingTerms({ ...query, index: query.index ?? '$key' }, key, siblings);
  if (query.reverse) terms?.reverse();
  return query.distinct ? terms?.slice(0, 1) : terms;
}

/** The results of the filter and of each condition, which together decide whether a key has a row. */
function truthsOf(query: RecordedQueryShape, key: Bytes, siblings: readonly Sibling[]): Truth[] {
  const { filter, and, or, not: negated } = query;
  const parts = and ?? or ?? (negated && [negated]);
  return [
    filter && any(siblings.map((sibling) => passesFilter(filter, key, sibling))),
    query.where && any(siblings.map((sibling) => passesWhere(query, sibling))),
    ...(parts?.flatMap((part) => truthsOf(part, key, siblings)) ?? [holds(query, key, siblings)]),
  ];
}

function holds(query: RecordedQueryShape, key: Bytes, siblings: readonly Sibling[]): Truth {
  if (query.and) return all(query.and.map((part) => holds(part, key, siblings)));
  if (query.or) return any(query.or.map((part) => holds(part, key, siblings)));
  if (query.not) return not(holds(query.not, key, siblings));
  if (query.index === undefined) return true;
  if (isPlaceIndex(query.index)) {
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

/** With more siblings in doubt than this, not every set of them is listed. */
const UNCERTAIN_SIBLINGS_MAX = 5;

/** Whether `statesOf` lists every state, and not only enough of them to show each row's presence and absence. */
export function listsEveryState({ possible, certain }: States): boolean {
  return possible.length - certain.length <= UNCERTAIN_SIBLINGS_MAX || possible.every(({ write }) => !write.allowMult);
}

export function nearestIn(query: RecordedQueryShape): RecordedQueryShape | undefined {
  return [query, ...(query.and ?? [])].find(({ nearest }) => nearest !== undefined);
}

/** The states of a key on which a query must be tried, each a set of siblings. Undefined if some state is unknown. */
export function statesOf(states: States, query: RecordedQueryShape, key: Bytes): Sibling[][] | undefined {
  const { possible, certain, mayBeAbsent, isOpaque } = states;
  if (isOpaque) return undefined;
  if (possible.every(({ write }) => !write.allowMult))
    return [...(mayBeAbsent ? [[]] : []), ...possible.map((one) => [one])];
  const listsAll = listsEveryState(states);
  const seen = new Set<string>();
  const isNew = (state: Sibling[]): boolean =>
    isByKey(query) && seen.size < seen.add(truthsOf(query, key, state).join()).size;
  const isWorthListing = (state: Sibling[]): boolean => {
    if (listsAll) return true;
    // A row rests on few siblings: one that has its term or gives its place, one that passes the filter, and one the `where`.
    if (!isByKey(query) || query.where || query.sort || query.compute || nearestIn(query))
      return state.length <= certain.length + (query.where ? 3 : 2) || isNew(state);
    return isNew(state);
  };
  const listed = [[...certain]];
  for (const sibling of possible.filter((one) => !certain.includes(one)))
    listed.push(...listed.map((state) => [...state, sibling]).filter(isWorthListing));
  return listed.filter((state) => state.length > 0 || mayBeAbsent);
}
