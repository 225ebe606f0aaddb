// Checks what gets and inspections found under one key.
import type { Anomaly, RecordedContent, RecordedGet, RecordedInspection } from '../history.js';
import { anomalyOf, callName, type Finding, whyImpossible } from './anomalies.js';
import { isPlaceIndex } from './places.js';
import { type Content, contentOf, showTerm, showValue, type Term, termOf } from './terms.js';
import { expiryOf, isAcknowledged, type Sibling, type States, type Timeline, type Write } from './timeline.js';

/** The siblings that a call found under a key. */
export interface Observation {
  readonly call: RecordedGet | RecordedInspection;
  readonly siblings: readonly RecordedContent[];
  readonly vnodes: readonly number[];
}

/** Checks all the observations of one key. Each gives one anomaly at most. */
export function checkObservations(timeline: Timeline, observations: readonly Observation[]): Anomaly[] {
  const contents = observations.map(({ siblings }) => siblings.map(contentOf));
  const lastShown = new Map<string, number>();
  for (const [at, { call }] of observations.entries()) {
    for (const { signature } of contents[at]!) {
      lastShown.set(signature, Math.max(call.end, lastShown.get(signature) ?? -Infinity));
    }
  }
  return observations.flatMap((observation, at) => {
    const { call, vnodes } = observation;
    const showsLater = ({ content }: Sibling): boolean => (lastShown.get(content.signature) ?? -Infinity) > call.end;
    const finding = findingOf(timeline, observation, contents[at]!, showsLater);
    return finding ? [anomalyOf(call, call.key, { ...finding, vnodes })] : [];
  });
}

function findingOf(
  timeline: Timeline,
  { call, siblings }: Observation,
  shown: readonly Content[],
  showsLater: (sibling: Sibling) => boolean,
): Finding | undefined {
  const states = timeline.during(call);
  if (states.isOpaque) return undefined;
  const isShown = ({ content }: Sibling): boolean => shown.some(({ signature }) => signature === content.signature);
  const missed = missedPut(states, call.start, isShown);
  const kind = missed && !showsLater(missed) ? 'lost-write' : 'stale-get';
  const sequel = kind === 'lost-write' ? `; no later read shows ${callName(missed!.write)}` : '';
  const strayAt = shown.findIndex(
    ({ signature }) => !states.possible.some((one) => one.content.signature === signature),
  );
  const stray = shown[strayAt];
  if (stray) {
    const { text, others } = whyImpossible(timeline, call, ({ signature }) => signature === stray.signature);
    const found = `found ${showValue(siblings[strayAt]!.value)} with its indexes, but ${text}`;
    const wasReplaced = others.length > 1;
    if (!wasReplaced) return { kind: 'stale-get', text: found, others };
    if (!missed && (others[0]!.kind === 'delete' || states.possible.length === 0)) {
      return { kind: 'resurrected-key', text: found, others };
    }
    return { kind, text: found + sequel, others: missed ? [missed.write, ...others] : others };
  }
  if (missed) {
    const found = shown.length === 0 ? 'found nothing' : 'lacks a sibling';
    const text = `${found}, but ${callName(missed.write)} had been acknowledged${sequel}`;
    return { kind, text, others: [missed.write] };
  }
  return surplus(states, shown);
}

/** An acknowledged put that the read should have reflected, and did not. */
function missedPut(states: States, start: number, isShown: (sibling: Sibling) => boolean): Sibling | undefined {
  const lacking = states.certain.findLast((sibling) => !isShown(sibling));
  if (lacking || states.mayBeAbsent || states.possible.some(isShown)) return lacking;
  return states.possible.findLast((sibling) => isAcknowledged(sibling) && sibling.write.end < start);
}

/** Finds a surplus sibling. Each sibling needs a put of its own, and all but the oldest need one with `allowMult`. */
function surplus({ possible }: States, shown: readonly Content[]): Finding | undefined {
  if (shown.length < 2) return undefined;
  const unclaimed = new Set(
    possible.toSorted((one, other) => Number(!one.write.allowMult) - Number(!other.write.allowMult)),
  );
  const replacing: Sibling[] = [];
  for (const { signature } of shown) {
    const writers = possible.filter(({ content }) => content.signature === signature);
    const writer = [...unclaimed].find((sibling) => writers.includes(sibling));
    if (!writer) {
      const others = writers.map(({ write }) => write);
      return { kind: 'stale-get', text: `found the sibling of ${callName(others[0]!)} more than once`, others };
    }
    unclaimed.delete(writer);
    if (!writer.write.allowMult) replacing.push(writer);
  }
  if (replacing.length < 2) return undefined;
  const others = replacing.map(({ write }) => write);
  const text = `found ${others.map(callName).join(' and ')} as siblings, without allowMult`;
  return { kind: 'stale-get', text, others };
}

/** Finds a get that showed a lower `generation` than the one before it, although the key had been live all along. */
export function checkGenerations(timeline: Timeline, observations: readonly Observation[]): Anomaly[] {
  const gets = observations
    .map(({ call }) => call)
    .filter(
      (call): call is RecordedGet & { generation: number } => call.kind === 'get' && call.generation !== undefined,
    )
    .sort((one, other) => one.start - other.start);
  return gets.slice(1).flatMap((later, at) => {
    const earlier = gets[at]!;
    if (later.generation >= earlier.generation || earlier.end > later.start) return [];
    const bothGets = { ...later, start: earlier.start, startMs: earlier.startMs };
    const { mayBeAbsent, isOpaque, possible } = timeline.during(bothGets);
    // A write in doubt may have been worked out from an older version than the one that it comes to replace.
    if (mayBeAbsent || isOpaque || possible.some(({ write }) => write.outcome === 'unknown')) return [];
    const text = `gave generation ${later.generation}, after ${callName(earlier)} had given ${earlier.generation}`;
    return [anomalyOf(later, later.key, { kind: 'not-linearizable', text, others: [earlier] })];
  });
}

type Copy = RecordedInspection['copies'][number];

/** Checks each copy's entries against its siblings, and the copies against each other. */
export function checkCopies(inspection: RecordedInspection): Anomaly[] {
  const { copies, key } = inspection;
  const findings = [...copies.map(mismatch), ...copies.map(leftover), divergence(copies)];
  return findings.flatMap((finding) => (finding ? [anomalyOf(inspection, key, finding)] : []));
}

/** What the primaries hold, if they agree. */
export function agreedObservation(call: RecordedInspection): Observation | undefined {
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
  const text = `found a copy left on ${copy.node}, which is not a primary`;
  return { kind: 'diverged-replicas', text, vnodes: [copy.vnode] };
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

/**
 * Turns the inspections of a key that has a write in doubt into acknowledged writes of what they found. Such a write
 * would otherwise leave the key's state open for ever. An inspection shows what every copy holds once the cluster has
 * settled, so later queries must agree with it.
 */
export function writesOfInspections(timeline: Timeline, observations: readonly Observation[]): Write[] {
  const { versions } = timeline;
  if (!versions.some(({ write }) => write.outcome === 'unknown')) return [];
  const { partition } = versions.find(({ write }) => write.partition !== undefined)?.write ?? {};
  return observations.flatMap(({ call, siblings }): Write[] => {
    if (call.kind !== 'inspect' || siblings.length > 1) return [];
    const writers = siblings[0] && timeline.writersOf(contentOf(siblings[0]));
    // An inspection does not say when the object expires.
    if (writers?.length === 0 || writers?.some(({ write }) => expiryOf(write)[0] < Infinity)) return [];
    const { id, bucket, key, start, end } = call;
    const common = { id, bucket, key, start, end, partition, outcome: 'acknowledged' } as const;
    return [siblings[0] ? { ...common, kind: 'put', ...siblings[0] } : { ...common, kind: 'delete' }];
  });
}
