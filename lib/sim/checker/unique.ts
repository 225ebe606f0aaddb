import type { Anomaly } from '../history.js';
import type { Declarations } from './declarations.js';
import type { Sighting } from './gets.js';
import { anomalyOf, nameOf } from './report.js';
import { getOrAdd } from './search.js';
import { type Bytes, bytesOf, contentOf, showTerm, type Term } from './terms.js';
import { always, isAcknowledged, type Sibling, type Timeline } from './timeline.js';

/** Finds two keys that certainly had the same term of a unique index at once: as a write ended, or at the very end. */
export function checkUnique(
  timelines: ReadonlyMap<Bytes, Timeline>,
  finals: readonly Sighting[],
  declarations: Declarations,
): Anomaly[] {
  const indexes = new Set(declarations.all.filter(({ unique }) => unique).map(({ index }) => index));
  return [...indexes].flatMap((index) => {
    const isBinding = (call: { start: number; end: number }): boolean =>
      declarations
        .inForce(index, call)
        .some(({ unique, outcome, end }) => unique && outcome === 'acknowledged' && end < call.start);
    return [
      ...atWrites(index, timelines, isBinding),
      ...atTheEnd(
        index,
        finals.filter(({ call }) => isBinding(call)),
      ),
    ];
  });
}

function atWrites(
  index: string,
  timelines: ReadonlyMap<Bytes, Timeline>,
  isBinding: (call: Sibling['write']) => boolean,
): Anomaly[] {
  const writers = new Map<Term, Sibling[]>();
  for (const sibling of [...timelines.values()].flatMap(({ siblings }) => siblings.filter(isAcknowledged))) {
    for (const term of sibling.content.terms.get(index) ?? []) getOrAdd(writers, term, () => []).push(sibling);
  }
  return [...writers].flatMap(([term, siblings]) => {
    const keys = [...new Set(siblings.map(({ write }) => bytesOf(write.key)))];
    return siblings.flatMap(({ write }) => {
      const holds = (key: Bytes): boolean => {
        const states = timelines.get(key)!.during(write, write);
        return !states.isOpaque && always(states, ({ content }) => content.terms.get(index)?.has(term) ?? false);
      };
      const holder = isBinding(write) ? keys.find((key) => key !== bytesOf(write.key) && holds(key)) : undefined;
      if (holder === undefined) return [];
      const text = `took ${index} ${showTerm(term)}, which key ${showTerm(holder)} held throughout`;
      return [anomalyOf(write, write.key, { kind: 'broken-unique', text })];
    });
  });
}

function atTheEnd(index: string, finals: readonly Sighting[]): Anomaly[] {
  const holders = new Map<Term, Sighting['call']>();
  return finals.flatMap(({ call, siblings, vnodes }) =>
    [...new Set(siblings.flatMap((sibling) => [...(contentOf(sibling).terms.get(index) ?? [])]))].flatMap((term) => {
      const other = holders.get(term);
      holders.set(term, call);
      if (!other) return [];
      const text = `found ${index} ${showTerm(term)}, which ${nameOf(other)} found on key ${showTerm(bytesOf(other.key))} too`;
      return [anomalyOf(call, call.key, { kind: 'broken-unique', text, others: [other], vnodes })];
    }),
  );
}
