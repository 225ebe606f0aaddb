// Follows each follower of a bucket's feed from cursor to cursor, and judges what it has been told.
import type { Anomaly, RecordedFeed } from '../history.js';
import { anomalyOf, callName, type Evidence, type Finding, keyOf } from './anomalies.js';
import { describeChange, findGhost, type ShownChange, withSources } from './feed-changes.js';
import type { Observation } from './reads.js';
import { type Bytes, bytesOf } from './terms.js';
import { expiryOf, isAcknowledged, type Sibling, Timeline } from './timeline.js';

/** What a follower has been told since it began with no cursor. */
interface Follower {
  readonly latest: Map<Bytes, ShownChange>;
  /** When its first change came. Objects from before then may have been taken into the feed in any order. */
  firstAt: number;
  /** Of its changes that have a place in the commit order, the one whose write began last. */
  front?: { readonly change: ShownChange; readonly start: number };
}

const UNWRITTEN = new Timeline([], () => undefined);
/** Bounds the number of calls times the number of keys. Later calls are not judged. */
const WORK_MAX = 2_000_000;

export function checkFeeds(
  calls: readonly RecordedFeed[],
  readsOf: (key: Bytes) => readonly Observation[],
  { timelines, unjudged }: Evidence,
): Anomaly[] {
  const anomalies: Anomaly[] = [];
  const past = new Map<number, { readonly before: Follower | undefined; readonly changes: ShownChange[] }>();
  const resume = ({ since }: RecordedFeed): Follower | undefined => {
    if (since === undefined) return { latest: new Map(), firstAt: Infinity };
    const earlier = since === 'unknown' ? undefined : past.get(since.call);
    if (since === 'unknown' || !earlier?.before) return undefined;
    const follower = copyOf(earlier.before);
    for (const change of earlier.changes.slice(0, since.count)) advance(follower, change);
    return follower;
  };
  for (const [at, call] of calls.toSorted((one, other) => one.start - other.start).entries()) {
    const before = at * timelines.size < WORK_MAX ? resume(call) : undefined;
    const changes = call.changes.map((one) => withSources(call, one, timelines.get(bytesOf(one.key)) ?? UNWRITTEN));
    past.set(call.id, { before, changes });
    if (!before || changes.some(({ sources }) => !sources)) unjudged.add(call.id);
    const follower = before && copyOf(before);
    for (const change of changes) {
      const finding = findGhost(change, readsOf(bytesOf(change.key))) ?? (follower && findDisorder(follower, change));
      if (finding) anomalies.push(anomalyOf(call, change.key, finding));
      if (follower) advance(follower, change);
    }
    if (!follower || !call.isComplete) continue;
    for (const [key, timeline] of timelines) {
      const finding = findGap(call, timeline, follower.latest.get(key));
      if (finding) anomalies.push(anomalyOf(call, keyOf(key), finding));
    }
  }
  return anomalies;
}

function copyOf(follower: Follower): Follower {
  return { ...follower, latest: new Map(follower.latest) };
}

function advance(follower: Follower, change: ShownChange): void {
  follower.latest.set(bytesOf(change.key), change);
  follower.firstAt = Math.min(follower.firstAt, change.at);
  if (!isInPlace(change)) return;
  const start = Math.min(...change.sources!.map(({ write }) => write.start));
  if (start > (follower.front?.start ?? -Infinity)) follower.front = { change, start };
}

/**
 * Whether a change stands where its put was committed. That is not so for a key that is written during a call that is not
 * live, which may come at the call's end. Nor does a change with siblings show which write made it.
 */
function isInPlace({ call, at, sources, timeline }: ShownChange): boolean {
  if (!sources?.length || sources.some(({ write }) => write.allowMult)) return false;
  return Boolean(call.live) || !timeline.versions.some(({ write }) => write.start <= at && write.end >= call.start);
}

function findDisorder({ front, firstAt }: Follower, change: ShownChange): Finding | undefined {
  if (!front || !isInPlace(change)) return undefined;
  // Recovery may store a transaction's write again, which repeats its change.
  const isEarlier = ({ write }: Sibling): boolean =>
    write.outcome === 'acknowledged' &&
    write.transaction === undefined &&
    write.start > firstAt &&
    write.end < front.start;
  if (!change.sources!.every(isEarlier)) return undefined;
  const [own, other] = [change.sources!.at(-1)!.write, front.change.sources![0]!.write];
  const text = `gave the change of ${callName(own)} after that of ${callName(other)}, which began after it was acknowledged`;
  return { kind: 'misordered-change', text, others: [own, other] };
}

/** At the end of a complete call, a key's last change must show a state that it had during that call. */
function findGap(call: RecordedFeed, timeline: Timeline, last: ShownChange | undefined): Finding | undefined {
  const { possible, isOpaque, mayBeAbsent } = timeline.during({ start: call.start, end: call.end, endMs: call.endMs });
  if (isOpaque || (last && !last.sources)) return undefined;
  // A write that lands during the call may have expired already. Its expiry is then the next call's to give.
  const hadExpired = (one: Sibling): boolean =>
    isAcknowledged(one) && one.write.end < call.start && expiryOf(one.write)[1] <= (call.startMs ?? -Infinity);
  const current = possible.filter((one) => !hadExpired(one));
  const wasShown = ({ content }: Sibling): boolean =>
    last!.sources!.some((source) => source.content.signature === content.signature);
  if (last && !last.deleted ? last.sources!.length === 0 || current.some(wasShown) : mayBeAbsent) return undefined;
  const missed = timeline.versions.findLast((one) => isAcknowledged(one) && one.write.end < call.start)?.write;
  const told = last
    ? `its last change was ${describeChange(last)}, in ${callName(last.call)}`
    : 'it never gave the key';
  const what = !missed ? 'a change' : `${possible.some(hadExpired) ? 'the expiry of ' : ''}${callName(missed)}`;
  const others = [...(missed ? [missed] : []), ...(last ? [last.call] : [])];
  return { kind: 'missing-change', text: `came to the end of the feed without ${what}: ${told}`, others };
}
