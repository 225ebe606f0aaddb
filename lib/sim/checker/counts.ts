// Checks counts, counts by term, `indexStats` and jobs' totals against the rows that must and may have existed.
import type { Anomaly, RecordedJob, RecordedQuery } from '../history.js';
import { problemOfAggregate } from './aggregates.js';
import { callName, type Evidence } from './anomalies.js';
import { expectedTermsOf } from './general-queries.js';
import { getOrAdd } from './search.js';
import { type Bytes, compareTerms, showTerm, type Term, termOf } from './terms.js';
import { isAcknowledged, type Timelines } from './timeline.js';

interface Bounds {
  least: number;
  most: number;
}

export function checkCounts(call: RecordedQuery, evidence: Evidence): Anomaly[] {
  const { timelines, unjudged } = evidence;
  if (call.groups) return [problemOfAggregate(call, evidence) ?? []].flat().map((text) => wrongCount(call, text));
  if (call.continues !== undefined) {
    unjudged.add(call.id);
    return [];
  }
  const byTerm = new Map<Term, Bounds>();
  const boundsOf = (term: Term): Bounds => getOrAdd(byTerm, term, () => ({ least: 0, most: 0 }));
  let unknownRows = 0;
  for (const [key, timeline] of timelines) {
    const { must, may } = expectedTermsOf(call.query, key, timeline, call);
    for (const term of must) boundsOf(term).least++;
    for (const term of may ?? []) boundsOf(term).most++;
    if (!may) unknownRows = Infinity;
  }
  if (unknownRows > 0) unjudged.add(call.id);
  const { limit = Infinity, reverse } = call.query;
  const problems: string[] = [];
  const demand = (counted: number, what: string, bounds: Bounds): void => {
    const [least, most] = [bounds.least, bounds.most + unknownRows];
    if (counted < Math.min(least, limit) || counted > Math.min(most, limit))
      problems.push(`counted ${counted} ${what}, where there were from ${least} to ${most}`);
  };
  const total = (weigh: (rows: number) => number): Bounds =>
    [...byTerm.values()].reduce(
      (sum, { least, most }) => ({ least: sum.least + weigh(least), most: sum.most + weigh(most) }),
      { least: 0, most: 0 },
    );
  const allRows = total((rows) => rows);
  demand(call.count!, 'rows', allRows);
  if (call.distinctTerms !== undefined) demand(call.distinctTerms, 'terms', total(Math.sign));
  if (call.termCounts) {
    const terms = call.termCounts.map(({ term }) => termOf(term));
    const counted = new Map(call.termCounts.map(({ term, count }) => [termOf(term), count]));
    for (const term of new Set([...terms, ...byTerm.keys()]))
      demand(counted.get(term) ?? 0, `rows for ${showTerm(term)}`, boundsOf(term));
    if (terms.slice(1).some((term, at) => compareTerms(terms[at]!, term) !== (reverse ? 1 : -1)))
      problems.push('repeated a term, or gave its terms out of order');
  }
  return problems.slice(0, 1).map((text) => wrongCount(call, text));
}

function wrongCount(call: RecordedQuery | RecordedJob, text: string): Anomaly {
  const { bucket, id } = call;
  return { kind: 'wrong-count', message: `${bucket}: ${callName(call)} ${text}`, bucket, calls: [id], vnodes: [] };
}

/**
 * Checks how many objects each `updateWhere` says that it changed. A key's timeline has a version under the job's id for
 * each thing that the job may have done to it, and that version is acknowledged if the job certainly did it.
 */
export function checkJobCounts(jobs: readonly RecordedJob[], timelines: Timelines): Anomaly[] {
  // A delete that is tried again cannot tell its own work from another's, so it may count either way.
  const counted = jobs.filter(({ changed, deletes }) => changed !== undefined && !deletes);
  if (counted.length === 0) return [];
  const [certain, possible] = [new Map<number, Set<Bytes>>(), new Map<number, Set<Bytes>>()];
  for (const [key, { versions }] of timelines) {
    for (const version of versions) {
      getOrAdd(possible, version.write.id, () => new Set()).add(key);
      if (isAcknowledged(version)) getOrAdd(certain, version.write.id, () => new Set()).add(key);
    }
  }
  return counted.flatMap((job): Anomaly[] => {
    const { id, changed = 0 } = job;
    const [least, most] = [certain.get(id)?.size ?? 0, possible.get(id)?.size ?? 0];
    if (least <= changed && changed <= most) return [];
    return [wrongCount(job, `says that it changed ${changed} objects, where it changed from ${least} to ${most}`)];
  });
}
