import type { Anomaly, RecordedKey, RecordedQuery } from '../history.js';
import { anomalyOf, callName, type Evidence } from './anomalies.js';
import type { Declarations } from './declarations.js';
import type { Observation } from './reads.js';
import { getOrAdd } from './search.js';
import { type Bytes, bytesOf, contentOf, showTerm, type Term, termOf } from './terms.js';
import { always, isAcknowledged, type Sibling, type Timelines, type Write } from './timeline.js';

/** A call that stored or showed a key with a term. */
interface Holding {
  readonly call: Write | RecordedQuery | Observation['call'];
  readonly key: RecordedKey;
  readonly term: Term;
}

/** Finds two keys that certainly had the same term of a unique index at once, and refusals that named no holder of one. */
export function checkUnique(
  observations: readonly Observation[],
  queries: readonly RecordedQuery[],
  { timelines, declarations }: Evidence,
): Anomaly[] {
  const indexes = new Set(declarations.all.filter(({ unique }) => unique).map(({ index }) => index));
  const duplicates = [...indexes].flatMap((index) => {
    const isBinding = ({ call }: Pick<Holding, 'call'>): boolean =>
      declarations
        .inForce(index, call)
        .some(({ unique, outcome, end }) => unique && outcome === 'acknowledged' && end < call.start);
    const stored = storedIn(index, timelines);
    const holdings = [...stored, ...shownIn(index, observations, queries)].filter(isBinding);
    const finals = observations.filter((observation) => observation.call.kind === 'inspect' && isBinding(observation));
    return [...heldByAnother(index, holdings, stored, timelines), ...finalDuplicates(index, finals)];
  });
  return [...duplicates, ...falseRefusals([...indexes], declarations, timelines)];
}

function storedIn(index: string, timelines: Timelines): Holding[] {
  return [...timelines.values()]
    .flatMap(({ siblings }) => siblings.filter(isAcknowledged))
    .flatMap(({ write, content }) =>
      Array.from(content.terms.get(index) ?? [], (term) => ({ call: write, key: write.key, term })),
    );
}

function shownIn(index: string, observations: readonly Observation[], queries: readonly RecordedQuery[]): Holding[] {
  const byGets = observations
    .filter(({ call }) => call.kind === 'get')
    .flatMap(({ call, siblings }) =>
      siblings
        .flatMap(({ indexes }) => indexes[index] ?? [])
        .map((term) => ({ call, key: call.key, term: termOf(term) })),
    );
  const byQueries = queries
    .filter(({ query }) => query.index?.toLowerCase() === index)
    .flatMap((call) =>
      (call.rows ?? []).flatMap(({ key, term }) => (term === undefined ? [] : { call, key, term: termOf(term) })),
    );
  return [...byGets, ...byQueries];
}

function has(index: string, term: Term): (sibling: Sibling) => boolean {
  return ({ content }) => content.terms.get(index)?.has(term) ?? false;
}

/** Finds the holdings of a term that another key held throughout the call. Only a key in `stored` can be that key. */
function heldByAnother(
  index: string,
  holdings: readonly Holding[],
  stored: readonly Holding[],
  timelines: Timelines,
): Anomaly[] {
  const rivals = new Map<Term, Set<Bytes>>();
  for (const { term, key } of stored) getOrAdd(rivals, term, () => new Set()).add(bytesOf(key));
  return holdings.flatMap(({ call, key, term }) => {
    const holds = (rival: Bytes): boolean => {
      const states = timelines.get(rival)!.during(call);
      return !states.isOpaque && always(states, has(index, term));
    };
    const holder = [...(rivals.get(term) ?? [])].find((rival) => rival !== bytesOf(key) && holds(rival));
    if (holder === undefined) return [];
    const did = call.kind === 'put' ? 'took' : 'showed it with';
    const text = `${did} ${index} ${showTerm(term)}, which key ${showTerm(holder)} held throughout`;
    return [anomalyOf(call, key, { kind: 'broken-unique', text })];
  });
}

function falseRefusals(indexes: readonly string[], declarations: Declarations, timelines: Timelines): Anomaly[] {
  // The history does not hold a field index's terms, so under a unique one a holder need only exist.
  const hasFieldIndex = declarations.all.some(({ unique, keys }) => unique && keys);
  return [...timelines.values()]
    .flatMap(({ refused }) => refused)
    .flatMap((write) => {
      if (write.kind !== 'put' || write.holder === undefined) return [];
      const holder = bytesOf(write.holder);
      const states = holder === bytesOf(write.key) ? undefined : timelines.get(holder)?.during(write);
      const sharesTerm = (index: string): boolean =>
        (write.indexes[index] ?? []).some((term) => states!.possible.some(has(index, termOf(term))));
      if (states && (states.isOpaque || indexes.some(sharesTerm) || (hasFieldIndex && states.possible.length > 0)))
        return [];
      const text = `was refused on account of key ${showTerm(holder)}, which had none of its unique terms`;
      return [anomalyOf(write, write.key, { kind: 'broken-unique', text })];
    });
}

function finalDuplicates(index: string, finals: readonly Observation[]): Anomaly[] {
  const holders = new Map<Term, Observation['call']>();
  return finals.flatMap(({ call, siblings, vnodes }) =>
    [...new Set(siblings.flatMap((sibling) => [...(contentOf(sibling).terms.get(index) ?? [])]))].flatMap((term) => {
      const other = holders.get(term);
      holders.set(term, call);
      if (!other) return [];
      const text = `found ${index} ${showTerm(term)}, which ${callName(other)} found on key ${showTerm(bytesOf(other.key))} too`;
      return [anomalyOf(call, call.key, { kind: 'broken-unique', text, others: [other], vnodes })];
    }),
  );
}
