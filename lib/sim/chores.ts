import type { Bucket } from '../api/bucket-types.js';
import type { AnyQuery } from '../api/query-types.js';
import type { IndexOptions } from '../api/update-types.js';
import { RingdexError } from '../errors.js';
import type { Dice } from './dice.js';
import { COLOURS, drawFilter } from './queries.js';

/** Background work that is started in the thick of the faults. */
export type Chore =
  | { readonly task: 'createIndex'; readonly index: string; readonly options: IndexOptions }
  /** An `updateWhere` on the plain bucket. */
  | { readonly task: 'stamp'; readonly query: AnyQuery; readonly recordsPerSecond: number; readonly cancels: boolean }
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
      return { task, query: drawSelector(dice), recordsPerSecond: recordsPerSecond * 4, cancels: dice.chance(0.3) };
    case 'deleteWhere':
      return { task, query: drawSelector(dice), recordsPerSecond: 1000 };
  }
}

function drawSelector(dice: Dice): AnyQuery {
  return { index: 'colour_bin', eq: dice.pick(COLOURS), ...(dice.chance(0.5) && { filter: drawFilter(dice) }) };
}

export function startChore(chore: Chore, open: (name: 'plain' | 'counters') => Bucket): Promise<unknown> {
  switch (chore.task) {
    case 'createIndex':
      return open('plain').createIndex(chore.index, { ...chore.options, background: true });
    case 'dropIndex':
      // A drop waits out an outage, and that may last until every client has finished.
      open('plain')
        .dropIndex(chore.index)
        .catch((error: unknown) => {
          if (!(error instanceof RingdexError)) throw error;
        });
      return Promise.resolve();
    case 'updateWhere':
      // Raising the indexed field moves each object ahead in the index. Only jobs raise the other.
      return open('counters').updateWhere(
        chore.query,
        { $inc: { hits: 1, visits: 1 } },
        { recordsPerSecond: chore.recordsPerSecond, background: true },
      );
    case 'stamp':
      return open('plain')
        .updateWhere(
          chore.query,
          { $inc: { stamps: 1 } },
          { recordsPerSecond: chore.recordsPerSecond, background: true },
        )
        .then((job) => (chore.cancels ? job.cancel() : undefined));
    case 'deleteWhere':
      return open('plain').deleteWhere(chore.query, { recordsPerSecond: chore.recordsPerSecond, background: true });
  }
}
