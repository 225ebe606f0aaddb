// The checker's entry point. The checker knows only the history, and shares no logic with the store that it judges.
import type { Anomaly, History, RecordedContent, RecordedQuery } from '../history.js';
import type { Evidence } from './anomalies.js';
import { asWitnessed, blameAtomicity, findWitnesses } from './atomicity.js';
import { checkConditions } from './conditions.js';
import { checkCounts, checkJobCounts } from './counts.js';
import { Declarations } from './declarations.js';
import { checkFeeds } from './feed.js';
import { checkGeneralQuery, isSimple } from './general-queries.js';
import { keysOfTransactions, placeOf } from './key-calls.js';
import { checkOrder } from './order.js';
import {
  agreedObservation,
  checkCopies,
  checkGenerations,
  checkObservations,
  type Observation,
  writesOfInspections,
} from './reads.js';
import { getOrAdd } from './search.js';
import { checkSerializability } from './serializability.js';
import { checkSimpleQueries } from './simple-queries.js';
import { type Bytes, bytesOf } from './terms.js';
import { type Source, Timeline, type Write } from './timeline.js';
import { checkUnique } from './unique.js';
import { type Call, callsOf } from './validate.js';

type CallsById = ReadonlyMap<number | undefined, Call>;

/**
 * Finds the answers that no order of the concurrent calls, and no outcome of the unknown writes, can explain. They
 * come in the order in which their calls began.
 *
 * Every key is taken to be absent at first, and every write to be in the history. The check is sharpest when no two
 * puts to a key carry the same value. A malformed history is refused with `INVALID_ARGUMENT`.
 */
export function checkHistory(history: History): Anomaly[] {
  return judgeHistory(history).anomalies;
}

/** Like `checkHistory`, and it also gives the ids of the reads that it could not judge. */
export function judgeHistory(history: History): { anomalies: Anomaly[]; unjudged: Set<number> } {
  const unjudged = new Set<number>();
  const calls = callsOf(history);
  const keys = keysOfTransactions([...calls.values()]);
  const witnesses = findWitnesses(keys.values());
  let found = checkBuckets(asWitnessed(calls, witnesses), unjudged);
  if (found.length > 0 && witnesses.size > 0)
    found = blameAtomicity(found, checkBuckets(calls, unjudged), calls, witnesses);
  // A key that is wrong by itself would only be reported again.
  for (const { bucket, key } of found) if (key !== undefined) keys.delete(placeOf(bucket, key));
  const startOf = (anomaly: Anomaly): number => calls.get(anomaly.calls[0]!)!.start;
  const anomalies = [...found, ...checkSerializability([...keys.values()], calls, unjudged)].sort(
    (one, other) => startOf(one) - startOf(other),
  );
  return { anomalies, unjudged };
}

function checkBuckets(calls: CallsById, unjudged: Set<number>): Anomaly[] {
  const buckets = new Map<string, Call[]>();
  for (const call of calls.values()) getOrAdd(buckets, call.bucket, () => []).push(call);
  return [...buckets.values()].flatMap((own) => checkBucket(own, calls, unjudged));
}

function checkBucket(given: readonly Call[], calls: CallsById, unjudged: Set<number>): Anomaly[] {
  const own = given.filter(
    (call) => !((call.kind === 'job' || call.kind === 'index') && call.outcome === 'not-applied'),
  );
  const declarations = new Declarations(own);
  const jobs = own.filter((call) => call.kind === 'job');
  const found = own.filter((call) => call.kind === 'inspect').map(checkCopies);
  const { keys, sources } = byKey(own, declarations);
  const sourceOf = ({ contextFrom }: Write): Source | undefined => sources.get(contextFrom);
  const timelines = new Map<Bytes, Timeline>();
  for (const [key, { writes, observations }] of keys) {
    const ordering = checkOrder({ key, writes, observations, jobs }, declarations);
    const timeline = new Timeline(ordering.writes, sourceOf);
    const resolving = writesOfInspections(timeline, observations);
    timelines.set(key, resolving.length > 0 ? new Timeline([...ordering.writes, ...resolving], sourceOf) : timeline);
    // These two checks are weaker than the search for an order, but their messages say more of what went wrong.
    const named = [...checkObservations(timeline, observations), ...checkConditions(timeline, sourceOf)];
    found.push(named.length === 0 && ordering.anomaly ? [ordering.anomaly] : named);
    found.push(checkGenerations(timeline, observations));
    if (ordering.isUnjudged) for (const { call } of observations) unjudged.add(call.id);
  }
  const observations = [...keys.values()].flatMap((key) => key.observations);
  const queries = own.filter((call) => call.kind === 'query');
  const evidence = { timelines, declarations, unjudged };
  found.push(checkUnique(observations, queries, evidence));
  found.push(checkJobCounts(jobs, timelines));
  found.push(checkQueries(own, calls, evidence));
  const feeds = own.filter((call) => call.kind === 'changes');
  found.push(checkFeeds(feeds, (key) => keys.get(key)?.observations ?? [], evidence));
  return found.flat();
}

interface CallsByKey {
  readonly keys: Map<Bytes, { writes: Write[]; observations: Observation[] }>;
  /** The calls that can have given a context, by id. */
  readonly sources: Map<number | undefined, Source>;
}

function byKey(calls: readonly Call[], declarations: Declarations): CallsByKey {
  const { keys, sources }: CallsByKey = { keys: new Map(), sources: new Map() };
  const complete = (siblings: readonly RecordedContent[]): RecordedContent[] =>
    siblings.map((one) => declarations.complete(one));
  for (const call of calls) {
    if (!('key' in call)) continue;
    const { writes, observations } = getOrAdd(keys, bytesOf(call.key), () => ({ writes: [], observations: [] }));
    if (call.kind === 'delete') {
      writes.push(call);
    } else if (call.kind === 'put') {
      const shorthand = call.increments && { $inc: call.increments, upsert: {} };
      const put = { ...declarations.complete(call), update: call.update ?? shorthand };
      writes.push(put);
      sources.set(call.id, put);
    } else {
      const seen =
        call.kind === 'inspect'
          ? agreedObservation(call)
          : call.siblings && { call, siblings: call.siblings, vnodes: call.vnodes ?? [] };
      const siblings = seen && complete(seen.siblings);
      if (siblings) observations.push({ ...seen, siblings });
      if (call.kind === 'get') sources.set(call.id, { ...call, siblings });
    }
  }
  return { keys, sources };
}

/** Checks the queries and counts of one bucket. */
function checkQueries(own: readonly Call[], calls: CallsById, evidence: Evidence): Anomaly[] {
  const { declarations, unjudged } = evidence;
  const handWritten = new Set(own.flatMap(handWrittenIndexes));
  const queries = own
    .filter((call) => call.kind === 'query')
    .filter((call) => {
      if ((call.rows ?? call.count) === undefined) return false;
      if (declarations.cover(call)) return true;
      // An index that only its path can fill, and that may not have been declared yet, has no rows or the right ones.
      const index = call.query.index?.toLowerCase();
      if (index !== undefined && declarations.pathOf(index) !== undefined && !handWritten.has(index))
        return (call.rows?.length ?? call.count) !== 0;
      unjudged.add(call.id);
      return false;
    });
  const previousOf = ({ continues }: RecordedQuery): RecordedQuery | undefined =>
    calls.get(continues) as RecordedQuery | undefined;
  const general = queries
    .filter((one) => !isSimple(one))
    .flatMap((query) => {
      if (query.count !== undefined) return checkCounts(query, evidence);
      const earlier: RecordedQuery[] = [];
      for (let page = previousOf(query); page; page = previousOf(page)) earlier.unshift(page);
      return checkGeneralQuery(query, earlier, evidence);
    });
  return [...checkSimpleQueries(queries.filter(isSimple), previousOf, evidence), ...general];
}

/** The indexes in which a call may have put terms by hand, and not through a declared path. */
function handWrittenIndexes(call: Call): string[] {
  if (call.kind !== 'put' && call.kind !== 'job') return [];
  const { addIndexes = {}, derived = [] } = call.update ?? {};
  const given = call.kind === 'put' && !call.update ? call.indexes : addIndexes;
  return [given, ...derived.map(([, indexes]) => indexes)].flatMap((indexes) => Object.keys(indexes));
}
