// Judges single changes of a feed: each must show a state that its key had, and that did not then vanish.
import type { RecordedFeed, RecordedFeedChange } from '../history.js';
import { callName, type Finding } from './anomalies.js';
import type { Observation } from './reads.js';
import { contentOf, showValue, signatureOf } from './terms.js';
import { expiryOf, type Sibling, type Timeline } from './timeline.js';

/** A change, with the puts whose result it may show. */
export interface ShownChange extends RecordedFeedChange {
  readonly call: RecordedFeed;
  readonly timeline: Timeline;
  /** Undefined if the history does not say what the key may have held. */
  readonly sources: readonly Sibling[] | undefined;
}

/** A change may show an object that has expired since the call began, so expiry rules out no source here. */
export function withSources(call: RecordedFeed, change: RecordedFeedChange, timeline: Timeline): ShownChange {
  const { possible, isOpaque } = timeline.during({ start: call.start, end: change.at });
  const values = change.values?.map((value) => signatureOf(value));
  const matches = ({ content }: Sibling): boolean =>
    !change.deleted && (values?.includes(signatureOf(content.value)) ?? true);
  return { ...change, call, timeline, sources: isOpaque ? undefined : possible.filter(matches) };
}

export function describeChange({ deleted, values }: RecordedFeedChange): string {
  return deleted ? 'a delete' : (values?.map(showValue).join(' and ') ?? 'a live object');
}

/** `reads` are the observations of the change's key. */
export function findGhost(change: ShownChange, reads: readonly Observation[]): Finding | undefined {
  const { call, timeline, sources, deleted, at, atMs } = change;
  if (!sources) return undefined;
  const gave = `gave ${describeChange(change)}`;
  const existed = deleted ? timeline.during({ ...call, end: at, endMs: atMs }).mayBeAbsent : sources.length > 0;
  if (!existed) return { kind: 'ghost-change', text: `${gave}, which was not the key's state at any time in the call` };
  if (deleted || sources.some(({ write }) => write.outcome === 'acknowledged')) return undefined;
  const since = Math.min(...sources.map(({ write }) => write.start));
  const undoing = reads.find((read) => read.call.start > at && showsStateBefore(since, read, timeline));
  if (!undoing) return undefined;
  const text = `${gave} from ${callName(sources[0]!.write)}, which then vanished: ${callName(undoing.call)} found an earlier state`;
  return { kind: 'ghost-change', text, others: [sources[0]!.write, undoing.call] };
}

/** Whether only writes that had ended before `time` can explain what a read found. */
function showsStateBefore(time: number, { call, siblings }: Observation, timeline: Timeline): boolean {
  const recent = timeline.versions.filter(({ write }) => write.end >= time && write.start <= call.end);
  const shown = siblings.map((sibling) => contentOf(sibling).signature);
  return !recent.some(({ write, content }) => {
    if (write.allowMult || (write.kind === 'put' && write.isOpaque)) return true;
    if (shown.length > 0) return content && shown.includes(content.signature);
    return !content || expiryOf(write)[0] < (call.endMs ?? Infinity);
  });
}
