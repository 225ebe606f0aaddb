import type { Anomaly, RecordedJob } from '../history.js';
import { nameOf } from './report.js';
import { getOrAdd } from './search.js';
import type { Bytes } from './terms.js';
import { isAcknowledged, type Timeline } from './timeline.js';

/**
 * Checks how many objects each `updateWhere` says that it changed. A key's timeline has a version under the job's id for
 * each thing that the job may have done to it, and that version is acknowledged if the job certainly did it.
 */
export function checkJobCounts(jobs: readonly RecordedJob[], timelines: ReadonlyMap<Bytes, Timeline>): Anomaly[] {
  // A delete that is tried again cannot tell its own work from another's, so it may count either way.
  const counted = jobs.filter(({ changed, deletes }) => changed !== undefined && !deletes);
  if (counted.length === 0) return [];
  const [certain, possible] = [new Map<number, Set<Bytes>>(), new Map<number, Set<Bytes>>()];
  for (const [key, { versions }] of timelines) {
    for (const version of versions) {
      getOrAdd(possible, version.write.id, () => new Set()).add(key);
      if (isAcknowledged(version)) getOrAdd(certain, version.write.id, () => new Set()).add(key);
    }
  }
  return counted.flatMap((job): Anomaly[] => {
    const { id, bucket, changed = 0 } = job;
    const [least, most] = [certain.get(id)?.size ?? 0, possible.get(id)?.size ?? 0];
    if (least <= changed && changed <= most) return [];
    const message = `${bucket}: ${nameOf(job)} says that it changed ${changed} objects, where it changed from ${least} to ${most}`;
    return [{ kind: 'wrong-count', message, bucket, calls: [id], vnodes: [] }];
  });
}
