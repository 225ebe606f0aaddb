// Checks counts, counts by term and the figures of `indexStats` against the rows that must and may have existed.
import type { Anomaly, RecordedQuery } from '../history.js';
import { nameOf } from './report.js';
import { getOrAdd } from './search.js';
import { dueOf } from './shapes.js';
import { type Bytes, compareTerms, showTerm, type Term, termOf } from './terms.js';
import type { Timeline } from './timeline.js';

interface Bounds {
  least: number;
  most: number;
}

export function checkCounts(
  call: RecordedQuery,
  timelines: ReadonlyMap<Bytes, Timeline>,
  unjudged: Set<number>,
): Anomaly[] {
  if (call.continues !== undefined) {
    unjudged.add(call.id);
    return [];
  }
  const byTerm = new Map<Term, Bounds>();
  const boundsOf = (term: Term): Bounds => getOrAdd(byTerm, term, () => ({ least: 0, most: 0 }));
  let unknownRows = 0;
  for (const [key, timeline] of timelines) {
    const { must, may } = dueOf(call.query, key, timeline, call);
    for (const term of must) boundsOf(term).least++;
    for (const term of may ?? []) boundsOf(term).most++;
    if (!may) unknownRows = Infinity;
  }
  if (unknownRows > 0) unjudged.add(call.id);
  const { limit = Infinity, reverse } = call.query;
  const complaints: string[] = [];
  const demand = (counted: number, what: string, bounds: Bounds): void => {
    const [least, most] = [bounds.least, bounds.most + unknownRows];
    if (counted < Math.min(least, limit) || counted > Math.min(most, limit))
      complaints.push(`counted ${counted} ${what}, where there were from ${least} to ${most}`);
  };
  const total = (weigh: (rows: number) => number): Bounds =>
    [...byTerm.values()].reduce(
      (sum, { least, most }) => ({ least: sum.least + weigh(least), most: sum.most + weigh(most) }),
      { least: 0, most: 0 },
    );
  demand(
    call.count!,
    'rows',
    total((rows) => rows),
  );
  if (call.distinctTerms !== undefined) demand(call.distinctTerms, 'terms', total(Math.sign));
  if (call.termCounts) {
    const terms = call.termCounts.map(({ term }) => termOf(term));
    const counted = new Map(call.termCounts.map(({ term, count }) => [termOf(term), count]));
    for (const term of new Set([...terms, ...byTerm.keys()]))
      demand(counted.get(term) ?? 0, `rows for ${showTerm(term)}`, boundsOf(term));
    if (terms.slice(1).some((term, at) => compareTerms(terms[at]!, term) !== (reverse ? 1 : -1)))
      complaints.push('repeated a term, or gave its terms out of order');
  }
  const { bucket, id } = call;
  return complaints.slice(0, 1).map((text) => ({
    kind: 'wrong-count',
    message: `${bucket}: ${nameOf(call)} ${text}`,
    bucket,
    calls: [id],
    vnodes: [],
  }));
}
