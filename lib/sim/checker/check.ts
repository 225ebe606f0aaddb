import type { Anomaly, History, RecordedQuery } from '../history.js';
import { checkConditions } from './conditions.js';
import { agreedSighting, checkCopies } from './copies.js';
import { checkSightings, type Sighting } from './gets.js';
import { checkQueries } from './queries.js';
import { getOrAdd } from './search.js';
import { checkShaped, isPlain } from './shapes.js';
import { type Bytes, bytesOf } from './terms.js';
import { type Source, Timeline, type Write } from './timeline.js';
import { type Call, callsOf } from './validate.js';

/**
 * Finds the answers that no order of the concurrent calls, and no outcome of the unknown writes, can explain. They
 * come in the order in which their calls began.
 *
 * Every key is taken to be absent at first, and every write to be in the history. The check is sharpest when no two
 * puts to a key carry the same value. A malformed history is refused with `INVALID_ARGUMENT`.
 */
export function checkHistory(history: History): Anomaly[] {
  const calls = callsOf(history);
  const buckets = new Map<string, Call[]>();
  for (const call of calls.values()) getOrAdd(buckets, call.bucket, () => []).push(call);
  const startOf = (anomaly: Anomaly): number => calls.get(anomaly.calls[0]!)!.start;
  return [...buckets.values()]
    .flatMap((own) => checkBucket(own, calls))
    .sort((one, other) => startOf(one) - startOf(other));
}

function checkBucket(own: readonly Call[], calls: ReadonlyMap<number | undefined, Call>): Anomaly[] {
  const found: Anomaly[][] = [];
  const queries: RecordedQuery[] = [];
  const keys = new Map<Bytes, { writes: Write[]; sightings: Sighting[] }>();
  for (const call of own) {
    if (call.kind === 'query') {
      if (call.rows || call.count !== undefined) queries.push(call);
      continue;
    }
    const { writes, sightings } = getOrAdd(keys, bytesOf(call.key), () => ({ writes: [], sightings: [] }));
    if (call.kind === 'inspect') {
      found.push(checkCopies(call));
      const sighting = agreedSighting(call);
      if (sighting) sightings.push(sighting);
    } else if (call.kind !== 'get') writes.push(call);
    else if (call.siblings) sightings.push({ call, siblings: call.siblings, vnodes: call.vnodes ?? [] });
  }
  const sourceOf = ({ contextFrom }: Write): Source | undefined => calls.get(contextFrom) as Source | undefined;
  const timelines = new Map<Bytes, Timeline>();
  for (const [key, { writes, sightings }] of keys) {
    const timeline = new Timeline(writes, sourceOf);
    timelines.set(key, timeline);
    found.push(checkSightings(timeline, sightings), checkConditions(timeline, sourceOf));
  }
  const previousOf = ({ continues }: RecordedQuery): RecordedQuery | undefined =>
    calls.get(continues) as RecordedQuery | undefined;
  found.push(checkQueries(queries.filter(isPlain), timelines, previousOf));
  for (const query of queries.filter((one) => !isPlain(one))) {
    const earlier: RecordedQuery[] = [];
    for (let page = previousOf(query); page; page = previousOf(page)) earlier.unshift(page);
    found.push(checkShaped(query, timelines, earlier));
  }
  return found.flat();
}
