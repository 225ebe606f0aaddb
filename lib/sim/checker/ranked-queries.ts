// Checks the order of a query that has `sort` or `nearest`, and that it leaves no row out. A key's place may change while
// the query runs, so each row is given the benefit of every place that it could have had.
import type { RecordedQuery, RecordedQueryShape } from '../history.js';
import type { Evidence, RowFinding } from './anomalies.js';
import { passesWhere } from './filter.js';
import { distanceTo, MARGIN_METERS } from './places.js';
import { nearestIn, sortOf, statesOf, termsOfRows } from './query-model.js';
import { termsIn } from './selection.js';
import { type Bytes, bytesOf, compareTerms, showTerm } from './terms.js';
import type { Sibling } from './timeline.js';
import { comparedAt, compareRanks, EMPTY_ARRAY, type Rank, rankOf } from './values.js';

/** Where a row stands: the ranks of its sort fields, or its distance. */
interface Place {
  readonly key: Bytes;
  readonly ranks: readonly Rank[];
}

export function isRanked(query: RecordedQueryShape): boolean {
  return sortOf(query).length > 0 || nearestIn(query) !== undefined;
}

/** Negative if `one` comes first, and NaN if two distances are too close to tell. */
function compare(query: RecordedQueryShape, one: Place, other: Place): number {
  if (nearestIn(query)) {
    const gap = Number(one.ranks[0]![1]) - Number(other.ranks[0]![1]);
    return Math.abs(gap) > MARGIN_METERS ? gap : gap === 0 && one.key === other.key ? 0 : Number.NaN;
  }
  const orders = sortOf(query).map(([, direction], at) => direction * compareRanks(one.ranks[at]!, other.ranks[at]!));
  return (orders.find((order) => order !== 0) ?? compareTerms(one.key, other.key)) * (query.reverse ? -1 : 1);
}

/** The place of a key whose siblings match. Undefined if the checker cannot tell. */
function placeOf(query: RecordedQueryShape, key: Bytes, siblings: readonly Sibling[]): Place | undefined {
  const near = nearestIn(query);
  if (near) {
    const terms = siblings.flatMap(({ content }) => [...termsIn(near.index!.toLowerCase(), key, content)]);
    return { key, ranks: [[0, Math.min(...terms.map((term) => distanceTo(near.nearest, String(term))))]] };
  }
  const rankAt = ({ content }: Sibling, [path, direction]: readonly [string, number]): Rank | undefined => {
    const found = comparedAt(content.value, path, query.caseless);
    const ranks = found.flat().map(rankOf);
    if (found.length === 0 || ranks.includes(undefined)) return undefined;
    return (ranks as Rank[]).sort((one, other) => direction * compareRanks(one, other))[0] ?? EMPTY_ARRAY;
  };
  const passing = siblings.filter((sibling) => passesWhere(query, sibling) !== false);
  const places = passing.map((sibling) => ({ key, ranks: sortOf(query).map((field) => rankAt(sibling, field)) }));
  if (places.some(({ ranks }) => ranks.includes(undefined)) || passing.some((one) => !passesWhere(query, one)))
    return undefined;
  return (places as Place[]).sort((one, other) => compare({ ...query, reverse: false }, one, other))[0];
}

/** The places that a key's row may have had during a call, and whether it had a row throughout. */
function placesOf(
  call: RecordedQuery,
  key: Bytes,
  { timelines, unjudged }: Evidence,
): { places: Place[]; isCertain: boolean } | undefined {
  const timeline = timelines.get(key);
  const states = timeline ? statesOf(timeline.during(call), call.query, key) : [];
  const giving = states?.filter((state) => termsOfRows(call.query, key, state)?.length !== 0);
  const places = giving?.map((state) => termsOfRows(call.query, key, state) && placeOf(call.query, key, state));
  if (places?.every((place) => place !== undefined))
    return { places, isCertain: places.length > 0 && places.length === states!.length };
  unjudged.add(call.id);
  return undefined;
}

export function checkRanking(call: RecordedQuery, earlier: readonly RecordedQuery[], evidence: Evidence): RowFinding[] {
  const { query, rows = [] } = call;
  const before = earlier.findLast((page) => page.rows!.length > 0);
  const shown = rows.map(({ key }) => bytesOf(key));
  const placesAt = (page: RecordedQuery, key: Bytes): Place[] | undefined => placesOf(page, key, evidence)?.places;
  const start = before ? placesAt(before, bytesOf(before.rows!.at(-1)!.key)) : [];
  const all = shown.map((key) => placesAt(call, key));
  const findings = shown.flatMap((key, at): RowFinding[] => {
    const [last = [], own = []] = [at > 0 ? all[at - 1] : start, all[at]];
    if (at === query.limit) return [{ kind: 'ghost-row', key, text: 'gave its row beyond its limit' }];
    const orders = last.flatMap((one) => own.map((other) => compare(query, one, other)));
    if (orders.length === 0 || !orders.every((order) => order >= 0)) return [];
    if (last[0]!.key === key) return [{ kind: 'duplicate-row', key, text: 'repeated its row' }];
    return [{ kind: 'misordered-row', key, text: `gave its row after key ${showTerm(last[0]!.key)}` }];
  });
  const isCutShort = call.hasMore ?? (call.error !== undefined || rows.length === query.limit);
  const end = isCutShort ? all.at(-1) : [];
  if (call.isPartial || !start || !end) return findings;
  const missing = [...evidence.timelines.keys()].filter((key) => {
    const { places = [], isCertain } = (!shown.includes(key) && placesOf(call, key, evidence)) || {};
    const isFixed = places.every(({ ranks }) =>
      ranks.every((rank, at) => compareRanks(rank, places[0]!.ranks[at]!) === 0),
    );
    if (!isCertain || !isFixed) return false;
    return (
      start.every((one) => compare(query, one, places[0]!) < 0) &&
      end.every((one) => compare(query, places[0]!, one) < 0)
    );
  });
  return [...findings, ...missing.map((key): RowFinding => ({ kind: 'missing-row', key, text: 'left out its row' }))];
}
