import type { RecordedJob } from '../history.js';
import { bytesOf } from './terms.js';
import type { Write } from './timeline.js';

/** A job may have written any key of its bucket, at any time while it ran. */
export function writesOfJobs(jobs: readonly RecordedJob[], writes: readonly Write[]): Write[] {
  const keys = [...new Map(writes.map(({ key }) => [bytesOf(key), key])).values()];
  return jobs.flatMap(({ id, bucket, start, end, deletes }) =>
    keys.map((key): Write => {
      const common = { id, bucket, start, end, key, outcome: 'unknown', allowMult: 'unknown' } as const;
      return deletes
        ? { ...common, kind: 'delete' }
        : { ...common, kind: 'put', value: undefined, indexes: {}, isOpaque: true };
    }),
  );
}
