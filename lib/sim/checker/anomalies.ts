// Turns what a check has found into an `Anomaly` with a readable message.
import type { Anomaly, AnomalyKind, RecordedCall, RecordedKey } from '../history.js';
import type { Declarations } from './declarations.js';
import { type Bytes, bytesOf, type Content, contentOf, showTerm, textOf } from './terms.js';
import { expiryOf, type Interval, type Timeline, type Timelines, type Write } from './timeline.js';

type NamedCall = RecordedCall & { readonly kind: string; readonly vnodes?: readonly number[] };

/** What the checks of one bucket's queries work from. */
export interface Evidence {
  readonly timelines: Timelines;
  readonly declarations: Declarations;
  /** Collects the id of each read that could not be judged in full. */
  readonly unjudged: Set<number>;
}

export interface Finding {
  readonly kind: AnomalyKind;
  /** The rest of a sentence that begins with the call's name. */
  readonly text: string;
  readonly others?: readonly RecordedCall[];
  readonly vnodes?: readonly number[];
}

export function anomalyOf(call: NamedCall, key: RecordedKey, finding: Finding): Anomaly {
  const { kind, text, others = [], vnodes = call.vnodes ?? [] } = finding;
  const where = vnodes.length === 0 ? '' : ` (${vnodes.length === 1 ? 'vnode' : 'vnodes'} ${vnodes.join(', ')})`;
  return {
    kind,
    message: `key ${showTerm(bytesOf(key))} in ${call.bucket}: ${callName(call)} ${text}${where}`,
    bucket: call.bucket,
    key,
    calls: [...new Set([call, ...others].map(({ id }) => id))],
    vnodes,
  };
}

export function keyOf(key: Bytes): RecordedKey {
  return bytesOf(textOf(key)) === key ? textOf(key) : Buffer.from(key, 'latin1');
}

export function callName({ kind, id }: NamedCall): string {
  return `${kind} #${id}`;
}

/** Explains why a read should not have shown a content that `matches`, and names the writes that bear on it. */
export function whyImpossible(
  timeline: Timeline,
  read: Interval,
  matches: (content: Content) => boolean,
): { text: string; others: Write[] } {
  const writers = timeline.siblings.filter(({ content }) => matches(content));
  const old = writers.findLast(({ write }) => write.start <= read.end);
  if (old && expiryOf(old.write)[1] <= (read.startMs ?? -Infinity))
    return { text: `${callName(old.write)} had expired`, others: [old.write] };
  if (old?.replacedBy) {
    const text = `${callName(old.replacedBy)}, acknowledged earlier, had replaced ${callName(old.write)}`;
    return { text, others: [old.replacedBy, old.write] };
  }
  const refused = timeline.refused.find((write) => write.kind === 'put' && matches(contentOf(write)));
  if (refused)
    return { text: `${callName(refused)}, which carried it, was reported as not applied`, others: [refused] };
  const early = writers[0]?.write;
  if (early) return { text: `${callName(early)}, which carried it, had not yet begun`, others: [early] };
  return { text: 'no put carried it', others: [] };
}

export type RowFinding = Finding & { readonly key: Bytes };
