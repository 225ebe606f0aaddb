import type { Anomaly, RecordedContent, RecordedGet, RecordedInspection } from '../history.js';
import { anomalyOf, type Finding, nameOf, whyImpossible } from './report.js';
import { type Content, contentOf, showValue } from './terms.js';
import { isAcknowledged, type Sibling, type States, type Timeline } from './timeline.js';

/** The siblings that a call found under a key. */
export interface Sighting {
  readonly call: RecordedGet | RecordedInspection;
  readonly siblings: readonly RecordedContent[];
  readonly vnodes: readonly number[];
}

/** Checks all the sightings of one key. Each gives one anomaly at most. */
export function checkSightings(timeline: Timeline, sightings: readonly Sighting[]): Anomaly[] {
  const contents = sightings.map(({ siblings }) => siblings.map(contentOf));
  const lastShown = new Map<string, number>();
  for (const [at, { call }] of sightings.entries()) {
    for (const { signature } of contents[at]!) {
      lastShown.set(signature, Math.max(call.end, lastShown.get(signature) ?? -Infinity));
    }
  }
  return sightings.flatMap((sighting, at) => {
    const { call, vnodes } = sighting;
    const showsLater = ({ content }: Sibling): boolean => (lastShown.get(content.signature) ?? -Infinity) > call.end;
    const finding = judge(timeline, sighting, contents[at]!, showsLater);
    return finding ? [anomalyOf(call, call.key, { ...finding, vnodes })] : [];
  });
}

function judge(
  timeline: Timeline,
  { call, siblings }: Sighting,
  shown: readonly Content[],
  showsLater: (sibling: Sibling) => boolean,
): Finding | undefined {
  const states = timeline.during(call);
  if (states.isOpaque) return undefined;
  const isShown = ({ content }: Sibling): boolean => shown.some(({ signature }) => signature === content.signature);
  const missed = missedPut(states, call.start, isShown);
  const kind = missed && !showsLater(missed) ? 'lost-write' : 'stale-get';
  const sequel = kind === 'lost-write' ? `; no later read shows ${nameOf(missed!.write)}` : '';
  const strayAt = shown.findIndex(
    ({ signature }) => !states.possible.some((one) => one.content.signature === signature),
  );
  const stray = shown[strayAt];
  if (stray) {
    const { text, others } = whyImpossible(
      timeline,
      call,
      timeline.writersOf(stray),
      (write) => write.kind === 'put' && contentOf(write).signature === stray.signature,
    );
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
    return {
      kind,
      text: `${found}, but ${nameOf(missed.write)} had been acknowledged${sequel}`,
      others: [missed.write],
    };
  }
  return surplus(states, shown);
}

/** An acknowledged put that the read should have reflected, and did not. */
function missedPut(states: States, start: number, isShown: (sibling: Sibling) => boolean): Sibling | undefined {
  const lacking = states.certain.findLast((sibling) => !isShown(sibling));
  if (lacking || states.mayBeAbsent || states.possible.some(isShown)) return lacking;
  return states.possible.findLast((sibling) => isAcknowledged(sibling) && sibling.write.end < start);
}

/** Each sibling needs a put of its own, and all but the oldest a put that kept siblings. */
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
      return { kind: 'stale-get', text: `found the sibling of ${nameOf(others[0]!)} more than once`, others };
    }
    unclaimed.delete(writer);
    if (!writer.write.allowMult) replacing.push(writer);
  }
  if (replacing.length < 2) return undefined;
  const others = replacing.map(({ write }) => write);
  return {
    kind: 'stale-get',
    text: `found ${others.map(nameOf).join(' and ')} as siblings, without allowMult`,
    others,
  };
}
