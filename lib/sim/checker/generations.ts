import type { Anomaly, RecordedGet } from '../history.js';
import type { Sighting } from './gets.js';
import { anomalyOf, nameOf } from './report.js';
import type { Timeline } from './timeline.js';

/** Finds a get that showed a lower `generation` than the one before it, although the key had been live all along. */
export function checkGenerations(timeline: Timeline, sightings: readonly Sighting[]): Anomaly[] {
  const gets = sightings
    .map(({ call }) => call)
    .filter(
      (call): call is RecordedGet & { generation: number } => call.kind === 'get' && call.generation !== undefined,
    )
    .sort((one, other) => one.start - other.start);
  return gets.slice(1).flatMap((later, at) => {
    const earlier = gets[at]!;
    if (later.generation >= earlier.generation || earlier.end > later.start) return [];
    const { mayBeAbsent, isOpaque, possible } = timeline.during({
      ...later,
      start: earlier.start,
      startMs: earlier.startMs,
    });
    // A write in doubt may have been worked out from an older version than the one that it comes to replace.
    if (mayBeAbsent || isOpaque || possible.some(({ write }) => write.outcome === 'unknown')) return [];
    const text = `gave generation ${later.generation}, after ${nameOf(earlier)} had given ${earlier.generation}`;
    return [anomalyOf(later, later.key, { kind: 'not-linearizable', text, others: [earlier] })];
  });
}
