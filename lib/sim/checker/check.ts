import type { Anomaly, History, RecordedContent } from '../history.js';
import { checkAnswers } from './answers.js';
import { Declarations } from './declarations.js';
import { checkConditions } from './conditions.js';
import { agreedSighting, checkCopies } from './copies.js';
import { checkSightings, type Sighting } from './gets.js';
import { checkGenerations } from './generations.js';
import { checkJobCounts } from './jobs.js';
import { checkOrder } from './order.js';
import { getOrAdd } from './search.js';
import { writesOfInspections } from './settled.js';
import { type Bytes, bytesOf } from './terms.js';
import { type Source, Timeline, type Write } from './timeline.js';
import { checkUnique } from './unique.js';
import { type Call, callsOf } from './validate.js';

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
  const buckets = new Map<string, Call[]>();
  for (const call of calls.values()) getOrAdd(buckets, call.bucket, () => []).push(call);
  const startOf = (anomaly: Anomaly): number => calls.get(anomaly.calls[0]!)!.start;
  const anomalies = [...buckets.values()]
    .flatMap((own) => checkBucket(own, calls, unjudged))
    .sort((one, other) => startOf(one) - startOf(other));
  return { anomalies, unjudged };
}

function checkBucket(
  given: readonly Call[],
  calls: ReadonlyMap<number | undefined, Call>,
  unjudged: Set<number>,
): Anomaly[] {
  const own = given.filter(
    (call) => !((call.kind === 'job' || call.kind === 'index') && call.outcome === 'not-applied'),
  );
  const declarations = new Declarations(own);
  const jobs = own.filter((call) => call.kind === 'job');
  const found = own.filter((call) => call.kind === 'inspect').map(checkCopies);
  const { keys, sources } = byKey(own, declarations);
  const sourceOf = ({ contextFrom }: Write): Source | undefined => sources.get(contextFrom);
  const timelines = new Map<Bytes, Timeline>();
  for (const [key, { writes, sightings }] of keys) {
    const ordering = checkOrder({ key, writes, sightings, jobs }, declarations);
    const timeline = new Timeline(ordering.writes, sourceOf);
    const settling = writesOfInspections(timeline, sightings);
    timelines.set(key, settling.length > 0 ? new Timeline([...ordering.writes, ...settling], sourceOf) : timeline);
    // These checks are weaker than that of the order, but say more of what went wrong.
    const named = [...checkSightings(timeline, sightings), ...checkConditions(timeline, sourceOf)];
    found.push(named.length === 0 && ordering.anomaly ? [ordering.anomaly] : named);
    found.push(checkGenerations(timeline, sightings));
    if (ordering.isUnjudged) for (const { call } of sightings) unjudged.add(call.id);
  }
  const sightings = [...keys.values()].flatMap((key) => key.sightings);
  found.push(
    checkUnique(
      timelines,
      sightings,
      own.filter((call) => call.kind === 'query'),
      declarations,
    ),
  );
  found.push(checkJobCounts(jobs, timelines));
  found.push(checkAnswers(own, { timelines, declarations, calls, unjudged }));
  return found.flat();
}

interface Sorted {
  readonly keys: Map<Bytes, { writes: Write[]; sightings: Sighting[] }>;
  /** The calls that can have given a context, by id. */
  readonly sources: Map<number | undefined, Source>;
}

function byKey(calls: readonly Call[], declarations: Declarations): Sorted {
  const { keys, sources }: Sorted = { keys: new Map(), sources: new Map() };
  const complete = (siblings: readonly RecordedContent[]): RecordedContent[] =>
    siblings.map((one) => declarations.complete(one));
  for (const call of calls) {
    if (!('key' in call)) continue;
    const { writes, sightings } = getOrAdd(keys, bytesOf(call.key), () => ({ writes: [], sightings: [] }));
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
          ? agreedSighting(call)
          : call.siblings && { call, siblings: call.siblings, vnodes: call.vnodes ?? [] };
      const siblings = seen && complete(seen.siblings);
      if (siblings) sightings.push({ ...seen, siblings });
      if (call.kind === 'get') sources.set(call.id, { ...call, siblings });
    }
  }
  return { keys, sources };
}
