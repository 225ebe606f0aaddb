import type { Anomaly, RecordedInspection } from '../history.js';
import type { Sighting } from './gets.js';
import { isPlaceIndex } from './places.js';
import { anomalyOf, type Finding } from './report.js';
import { contentOf, showTerm, showValue, type Term, termOf } from './terms.js';

type Copy = RecordedInspection['copies'][number];

/** Checks each copy's entries against its siblings, and the copies against each other. */
export function checkCopies(inspection: RecordedInspection): Anomaly[] {
  const { copies, key } = inspection;
  const findings = [...copies.map(mismatch), ...copies.map(leftover), divergence(copies)];
  return findings.flatMap((finding) => (finding ? [anomalyOf(inspection, key, finding)] : []));
}

/** What the primaries hold, if they agree. */
export function agreedSighting(call: RecordedInspection): Sighting | undefined {
  const primaries = call.copies.filter(({ primary }) => primary);
  if (!primaries[0] || divergence(primaries)) return undefined;
  return { call, siblings: primaries[0].siblings, vnodes: primaries.map(({ vnode }) => vnode) };
}

function mismatch({ vnode, node, siblings, entries }: Copy): Finding | undefined {
  const entryOf = (index: string, term: Term): [string, string] => [`${index}\0${term}`, `${index} ${showTerm(term)}`];
  const held = new Map(entries.map(({ index, term }) => entryOf(index.toLowerCase(), termOf(term))));
  const due = new Map<string, string>();
  for (const sibling of siblings) {
    for (const [index, terms] of contentOf(sibling).terms) {
      // An inspection does not record the entries of places.
      if (!isPlaceIndex(index)) for (const term of terms) due.set(...entryOf(index, term));
    }
  }
  const faults = [
    ...[...due].filter(([id]) => !held.has(id)).map(([, shown]) => `lacks the entry ${shown}`),
    ...[...held].filter(([id]) => !due.has(id)).map(([, shown]) => `has the stray entry ${shown}`),
  ];
  if (faults.length === 0) return undefined;
  return { kind: 'entry-mismatch', text: `found that the copy on ${node} ${faults.join(' and ')}`, vnodes: [vnode] };
}

function leftover(copy: Copy): Finding | undefined {
  if (copy.primary || copy.siblings.length + copy.entries.length === 0) return undefined;
  return {
    kind: 'diverged-replicas',
    text: `found a copy left on ${copy.node}, which is not a primary`,
    vnodes: [copy.vnode],
  };
}

function divergence(copies: readonly Copy[]): Finding | undefined {
  const primaries = copies.filter(({ primary }) => primary);
  const stateOf = ({ siblings }: Copy): string =>
    JSON.stringify(siblings.map((one) => contentOf(one).signature).sort());
  if (new Set(primaries.map(stateOf)).size < 2) return undefined;
  const held = primaries.map(
    ({ node, siblings }) => `${node} has ${siblings.map(({ value }) => showValue(value)).join(' and ') || 'nothing'}`,
  );
  const vnodes = primaries.map(({ vnode }) => vnode);
  return { kind: 'diverged-replicas', text: `found that the primaries differ: ${held.join('; ')}`, vnodes };
}
