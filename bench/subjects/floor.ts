import { setImmediate } from 'node:timers/promises';
import { type ChainedBatch, ClassicLevel } from 'classic-level';
import { type Item, type Row, runWriters, type Subject, type SubjectKind } from '../subject.js';

/** One unreplicated LevelDB with the indexes written by hand: the cost of the storage alone. */
export const floor: SubjectKind = {
  name: 'floor',
  async open({ dir, sync }): Promise<Subject> {
    const db = new ClassicLevel(dir);
    await db.open();

    // An entry's key is `index!term!key`. '"' is the character after '!', so it ends a prefix.
    async function scan(
      range: { gte: string; lt: string; limit?: number },
      parseTerm: (text: string) => string | number,
    ): Promise<Row[]> {
      const entries = await db.keys({ ...range, highWaterMarkBytes: 1 << 20 }).all();
      return entries.map((entry) => {
        const termEnd = entry.indexOf('!', 2);
        return { term: parseTerm(entry.slice(2, termEnd)), key: entry.slice(termEnd + 1) };
      });
    }

    return {
      load: (items, writers) => runWriters(items, writers, groupedPut(db, sync)),
      byUnique: (term) => scan({ gte: `u!${term}!`, lt: `u!${term}"` }, String),
      byGroup: (term) => scan({ gte: `g!${term}!`, lt: `g!${term}"` }, String),
      page: (from, limit) => scan({ gte: `r!${padded(from)}`, lt: 'r"', limit }, Number),
      range: (from, to) => scan({ gte: `r!${padded(from)}`, lt: `r!${padded(to)}` }, Number),
      close: () => db.close(),
    };
  },
};

/** Puts that arrive in one turn of the event loop share one batch and one fsync. */
function groupedPut(db: ClassicLevel, sync: boolean): (item: Item) => Promise<void> {
  let next: { batch: ChainedBatch<ClassicLevel, string, string>; written: Promise<void> } | undefined;

  return ({ key, value, unique, group, rank }) => {
    if (next === undefined) {
      const batch = db.batch();
      const written = setImmediate().then(() => {
        next = undefined;
        return batch.write({ sync });
      });
      next = { batch, written };
    }
    next.batch
      .put(`o!${key}`, JSON.stringify(value))
      .put(`u!${unique}!${key}`, '')
      .put(`g!${group}!${key}`, '')
      .put(`r!${padded(rank)}!${key}`, '');
    return next.written;
  };
}

function padded(rank: number): string {
  return String(rank).padStart(10, '0');
}
