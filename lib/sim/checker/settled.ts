// A write whose outcome is unknown leaves its key open to two readings for ever after. An inspection ends that: it shows
// what every copy holds once the cluster has settled, so later queries must agree with it.
import type { Sighting } from './gets.js';
import { contentOf } from './terms.js';
import { expiryOf, type Timeline, type Write } from './timeline.js';

/** For a key with a write in doubt, acknowledged writes that store just what its inspections found. */
export function writesOfInspections(timeline: Timeline, sightings: readonly Sighting[]): Write[] {
  const { versions } = timeline;
  if (!versions.some(({ write }) => write.outcome === 'unknown')) return [];
  const { partition } = versions.find(({ write }) => write.partition !== undefined)?.write ?? {};
  return sightings.flatMap(({ call, siblings }): Write[] => {
    if (call.kind !== 'inspect' || siblings.length > 1) return [];
    const writers = siblings[0] && timeline.writersOf(contentOf(siblings[0]));
    // An inspection does not say when the object expires.
    if (writers?.length === 0 || writers?.some(({ write }) => expiryOf(write)[0] < Infinity)) return [];
    const { id, bucket, key, start, end } = call;
    const common = { id, bucket, key, start, end, partition, outcome: 'acknowledged' } as const;
    return [siblings[0] ? { ...common, kind: 'put', ...siblings[0] } : { ...common, kind: 'delete' }];
  });
}
