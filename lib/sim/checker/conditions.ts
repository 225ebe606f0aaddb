import type { Anomaly } from '../history.js';
import { anomalyOf, callName } from './anomalies.js';
import { rank } from './search.js';
import { contentOf } from './terms.js';
import { expiryOf, isAcknowledged, type Sibling, type Source, type Timeline, type Write } from './timeline.js';

interface BrokenCondition {
  readonly reason: string;
  readonly others: readonly (Write | Source)[];
}

/** Finds the acknowledged writes to one key whose condition cannot have held. */
export function checkConditions(timeline: Timeline, sourceOf: (write: Write) => Source | undefined): Anomaly[] {
  // Expiry and unseen writes change a key in ways that these checks do not follow.
  if (timeline.siblings.some(({ write }) => expiryOf(write)[0] < Infinity || (write.kind === 'put' && write.isOpaque)))
    return [];
  const anomalies: Anomaly[] = [];
  const lastDeleteEnd = deleteEnds(timeline);
  const winners = new Map<string, Write>();
  let creator: Write | undefined;
  for (const { write } of timeline.versions.filter(isAcknowledged)) {
    const source = sourceOf(write);
    let breach: BrokenCondition | undefined;
    if (write.condition === 'ifAbsent') {
      breach = keyExisted(timeline, write) ?? createdTwice(creator, write, lastDeleteEnd);
      if (write.kind === 'put') creator = write;
    } else if (write.condition === 'ifUnchanged' && source) {
      breach = keyChanged(timeline, write, source) ?? wonTwice(timeline, write, source, winners);
    }
    if (!breach) continue;
    const text = `was acknowledged with ${write.condition}, but ${breach.reason}`;
    anomalies.push(anomalyOf(write, write.key, { kind: 'broken-condition', text, others: breach.others }));
  }
  return anomalies;
}

function keyExisted(timeline: Timeline, write: Write): BrokenCondition | undefined {
  const { mayBeAbsent, possible } = timeline.during(write, write);
  const put = possible.findLast((sibling) => isAcknowledged(sibling) && sibling.write.end < write.start)?.write;
  return mayBeAbsent || !put ? undefined : { reason: `${callName(put)} had stored the key`, others: [put] };
}

/** Two puts cannot both find the key absent, even at the same time, unless a delete comes between them. */
function createdTwice(
  first: Write | undefined,
  second: Write,
  lastDeleteEnd: (begunBy: number) => number,
): BrokenCondition | undefined {
  if (!first || second.kind !== 'put' || lastDeleteEnd(Math.max(first.end, second.end)) >= first.start)
    return undefined;
  return { reason: `so was ${callName(first)}, with no delete between them`, others: [first] };
}

/** Returns a function that gives the latest end among the deletes that had begun by a time. */
function deleteEnds({ versions }: Timeline): (begunBy: number) => number {
  let latest = -Infinity;
  const ends = versions.map(({ write }) => (latest = write.kind === 'delete' ? Math.max(latest, write.end) : latest));
  return (begunBy) => ends[rank(versions, ({ write }) => write.start <= begunBy) - 1] ?? -Infinity;
}

function keyChanged(timeline: Timeline, write: Write, source: Source): BrokenCondition | undefined {
  const read = source.kind === 'get' ? source.siblings?.map((shown) => contentOf(shown).signature) : undefined;
  if (source.kind === 'get' && !read?.length) return undefined;
  const wasSeen = (sibling: Sibling): boolean =>
    read ? sibling.write.start <= source.end && read.includes(sibling.content.signature) : sibling.write === source;
  const { possible, certain } = timeline.during(write, write);
  const added = certain.find((sibling) => sibling.write.start > source.end);
  if (possible.some(wasSeen) && !added) return undefined;
  const changer = added?.write ?? timeline.knownTo(source).find(({ replacedBy }) => replacedBy)?.replacedBy;
  const reason = `${changer ? callName(changer) : 'another write'} had changed the key since ${callName(source)}`;
  return { reason, others: changer ? [changer, source] : [source] };
}

/** Of the writes that depend on one version, only one can find it unchanged. */
function wonTwice(
  timeline: Timeline,
  write: Write,
  source: Source,
  winners: Map<string, Write>,
): BrokenCondition | undefined {
  const known = timeline.knownTo(source).map((sibling) => sibling.write.id);
  if (known.length === 0 || (source.kind === 'get' && known.length !== source.siblings?.length)) return undefined;
  const version = known.sort((one, other) => one - other).join();
  const winner = winners.get(version);
  winners.set(version, write);
  return winner && { reason: `so was ${callName(winner)}, for the same version`, others: [winner, source] };
}
