// Index builds and jobs, which the nemesis starts while faults are in force.
import type { IndexOptions } from '../api/bucket-types.js';
import type { AnyQuery } from '../api/query-types.js';
import type { Job } from '../jobs/types.js';
import { rethrowIfBug } from './errors.js';
import { COLOURS, drawFilter, drawSize, FIELD_INDEXES } from './generators.js';
import type { Harness } from './harness.js';
import type { Rng } from './rng.js';

/** A throttle may make up for this much time that it did not use. */
const PACE_SLACK_MS = 25;
/** Each job that is under way multiplies the orders that the checker must try. */
const JOBS_MAX = 3;

/** One piece of background work. In a script it is a step whose `op` is `chore`. */
export type BackgroundTask =
  | {
      readonly task: 'createIndex';
      readonly index: string;
      readonly options: IndexOptions & { readonly name?: string };
    }
  | { readonly task: 'dropIndex'; readonly index: string }
  /** `mark` is an `updateWhere` on the bucket `plain`, and the only task that is given `cancelAfterMs`. */
  | {
      readonly task: 'updateWhere' | 'mark' | 'deleteWhere';
      readonly query: AnyQuery;
      readonly recordsPerSecond: number;
      readonly cancelAfterMs?: number;
    };

export function drawBackgroundTask(rng: Rng): BackgroundTask {
  const task = rng.weighted({ createIndex: 5, dropIndex: 1, updateWhere: 3, mark: 1.5, deleteWhere: 0.5 });
  const riakStyle = ['hue_bin', 'hue_bin', 'hue_bin', 'colour_bin', 'tag_bin', 'serial_int'];
  const index = rng.pick(rng.chance(0.6) ? riakStyle : Object.keys(FIELD_INDEXES));
  const recordsPerSecond = rng.pick([5, 20, 1000]);
  switch (task) {
    case 'createIndex': {
      // No two objects share an `id`, so this unique index refuses nothing.
      if (index === 'serial_int') return { task, index, options: { path: 'id', unique: true } };
      const own = index in FIELD_INDEXES ? { name: index } : { lookup: true };
      const options = index === 'hue_bin' ? { path: 'colour', lookup: rng.chance(0.5) } : own;
      const resident = rng.chance(0.5);
      return { task, index, options: { ...options, resident, recordsPerSecond: recordsPerSecond * 4 } };
    }
    case 'dropIndex':
      return { task, index };
    case 'updateWhere': {
      const query = rng.pick<AnyQuery>([{ index: '$bucket' }, { index: 'hits_int', gte: 1 }]);
      return { task, query, recordsPerSecond };
    }
    case 'mark':
      return {
        task,
        query: drawSelector(rng),
        recordsPerSecond: recordsPerSecond * 4,
        ...(rng.chance(0.3) && { cancelAfterMs: rng.pick([0, 10, 100, 500]) }),
      };
    case 'deleteWhere':
      return { task, query: drawSelector(rng), recordsPerSecond: 1000 };
  }
}

function drawSelector(rng: Rng): AnyQuery {
  if (rng.chance(0.3)) return { where: { colour: rng.pick(COLOURS), size: { $gte: drawSize(rng) } } };
  return { index: 'colour_bin', eq: rng.pick(COLOURS), ...(rng.chance(0.5) && { filter: drawFilter(rng) }) };
}

export async function startBackgroundTask(background: BackgroundTask, harness: Harness): Promise<void> {
  const plain = harness.bucket('plain');
  if (background.task === 'createIndex') {
    const { index, options } = background;
    const [keys = index, more] = FIELD_INDEXES[index as keyof typeof FIELD_INDEXES] ?? [];
    await plain.createIndex(keys as string, { ...more, ...options, background: true });
    return;
  }
  if (background.task === 'dropIndex') {
    // A drop waits out an outage, and that may last until every client has finished.
    plain.dropIndex(background.index).catch(rethrowIfBug);
    return;
  }
  if (harness.cluster.jobs().filter(({ kind }) => kind.endsWith('Where')).length >= JOBS_MAX) return;
  const { query, recordsPerSecond, cancelAfterMs } = background;
  const options = { recordsPerSecond, background: true };
  const start = {
    // Raising the indexed field `hits` moves each object ahead in the index. Only jobs raise `visits`.
    updateWhere: (): Promise<Job> =>
      harness.bucket('counters').updateWhere(query, { $inc: { hits: 1, visits: 1 } }, options),
    mark: (): Promise<Job> => plain.updateWhere(query, { $inc: { marks: 1 } }, options),
    deleteWhere: (): Promise<Job> => plain.deleteWhere(query, options),
  };
  const { clock } = harness.modules;
  const beganAt = clock.elapsed();
  const job = await start[background.task]();
  job.done.then(({ matched }) => {
    const tookMs = clock.elapsed() - beganAt;
    const leastMs = ((matched - 1) * 1000) / recordsPerSecond - PACE_SLACK_MS;
    const pace = `a job at ${recordsPerSecond} a second went through ${matched} objects in ${tookMs} ms`;
    harness.expect(tookMs >= leastMs, pace);
  }, rethrowIfBug);
  if (cancelAfterMs === undefined) return;
  await new Promise<void>((resolve) => clock.after(cancelAfterMs, resolve, true));
  await job.cancel();
}
