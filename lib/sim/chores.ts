import type { AnyQuery } from '../api/query-types.js';
import type { IndexOptions } from '../api/update-types.js';
import type { Job } from '../jobs/types.js';
import type { Dice } from './dice.js';
import type { Lab } from './lab.js';
import { COLOURS, drawFilter } from './queries.js';
import { tolerate } from './failures.js';

/** A throttle may make up for this much time that it did not use. */
const PACE_SLACK_MS = 25;
/** Each job that is under way multiplies the orders that the checker must try. */
const JOBS_MAX = 3;

/** Background work that is started in the thick of the faults. */
export type Chore =
  | { readonly task: 'createIndex'; readonly index: string; readonly options: IndexOptions }
  /** An `updateWhere` on the plain bucket. */
  | {
      readonly task: 'stamp';
      readonly query: AnyQuery;
      readonly recordsPerSecond: number;
      readonly cancelAfterMs?: number;
    }
  | { readonly task: 'dropIndex'; readonly index: string }
  | { readonly task: 'updateWhere' | 'deleteWhere'; readonly query: AnyQuery; readonly recordsPerSecond: number };

export function drawChore(dice: Dice): Chore {
  const task = dice.weighted({ createIndex: 5, dropIndex: 1, updateWhere: 3, stamp: 1.5, deleteWhere: 0.5 });
  const index = dice.pick(['hue_bin', 'hue_bin', 'hue_bin', 'colour_bin', 'tag_bin', 'serial_int']);
  const recordsPerSecond = dice.pick([5, 20, 1000]);
  switch (task) {
    case 'createIndex': {
      // No two objects share an `id`, so this unique index refuses nothing.
      if (index === 'serial_int') return { task, index, options: { path: 'id', unique: true } };
      const options = index === 'hue_bin' ? { path: 'colour', lookup: dice.chance(0.5) } : { lookup: true };
      return {
        task,
        index,
        options: { ...options, resident: dice.chance(0.5), recordsPerSecond: recordsPerSecond * 4 },
      };
    }
    case 'dropIndex':
      return { task, index };
    case 'updateWhere':
      return {
        task,
        query: dice.pick<AnyQuery>([{ index: '$bucket' }, { index: 'hits_int', gte: 1 }]),
        recordsPerSecond,
      };
    case 'stamp':
      return {
        task,
        query: drawSelector(dice),
        recordsPerSecond: recordsPerSecond * 4,
        ...(dice.chance(0.3) && { cancelAfterMs: dice.pick([0, 10, 100, 500]) }),
      };
    case 'deleteWhere':
      return { task, query: drawSelector(dice), recordsPerSecond: 1000 };
  }
}

function drawSelector(dice: Dice): AnyQuery {
  return { index: 'colour_bin', eq: dice.pick(COLOURS), ...(dice.chance(0.5) && { filter: drawFilter(dice) }) };
}

export async function startChore(chore: Chore, lab: Lab): Promise<void> {
  const plain = lab.bucket('plain');
  if (chore.task === 'createIndex') {
    await plain.createIndex(chore.index, { ...chore.options, background: true });
    return;
  }
  if (chore.task === 'dropIndex') {
    // A drop waits out an outage, and that may last until every client has finished.
    plain.dropIndex(chore.index).catch(tolerate);
    return;
  }
  if (lab.cluster.jobs().filter(({ kind }) => kind.endsWith('Where')).length >= JOBS_MAX) return;
  const { query, recordsPerSecond } = chore;
  const options = { recordsPerSecond, background: true };
  const start = {
    // Raising the indexed field moves each object ahead in the index. Only jobs raise the other.
    updateWhere: (): Promise<Job> =>
      lab.bucket('counters').updateWhere(query, { $inc: { hits: 1, visits: 1 } }, options),
    stamp: (): Promise<Job> => plain.updateWhere(query, { $inc: { stamps: 1 } }, options),
    deleteWhere: (): Promise<Job> => plain.deleteWhere(query, options),
  };
  const { clock } = lab.engine.control.runtime;
  const beganAt = clock.elapsed();
  const job = await start[chore.task]();
  job.done.then(({ matched }) => {
    const tookMs = clock.elapsed() - beganAt;
    const leastMs = ((matched - 1) * 1000) / recordsPerSecond - PACE_SLACK_MS;
    lab.expect(
      tookMs >= leastMs,
      `a job at ${recordsPerSecond} a second went through ${matched} objects in ${tookMs} ms`,
    );
  }, tolerate);
  const cancelAfterMs = chore.task === 'stamp' ? chore.cancelAfterMs : undefined;
  if (cancelAfterMs === undefined) return;
  await new Promise<void>((resolve) => clock.after(cancelAfterMs, resolve, true));
  await job.cancel();
}
