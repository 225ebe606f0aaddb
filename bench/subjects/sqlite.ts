import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { type Item, type Row, runWriters, type Subject, type SubjectKind } from '../subject.js';
import { loadPeer } from './peer.js';

interface Database {
  exec(sql: string): void;
  prepare(sql: string): { run(...values: unknown[]): void; all(...values: unknown[]): Row[] };
  close(): void;
}

/** One unreplicated table with three covering indexes, through better-sqlite3. */
export const sqlite: SubjectKind = {
  name: 'SQLite',
  open({ dir, sync }): Promise<Subject> {
    mkdirSync(dir, { recursive: true });
    const db = new (loadPeer('better-sqlite3') as new (file: string) => Database)(join(dir, 'items.db'));
    db.exec(`
      PRAGMA journal_mode = WAL;
      PRAGMA synchronous = ${sync ? 'FULL' : 'OFF'};
      CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, value TEXT, one TEXT, many TEXT, rank INTEGER);
      CREATE INDEX IF NOT EXISTS by_one ON items (one, key);
      CREATE INDEX IF NOT EXISTS by_many ON items (many, key);
      CREATE INDEX IF NOT EXISTS by_rank ON items (rank, key);`);
    const select = (column: string, test: string, limit = ''): ((...values: unknown[]) => Promise<Row[]>) => {
      const query = db.prepare(
        `SELECT ${column} AS term, key FROM items WHERE ${test} ORDER BY ${column}, key ${limit}`,
      );
      return (...values) => Promise.resolve(query.all(...values));
    };
    return Promise.resolve({
      load: (items, writers) => runWriters(items, writers, groupedPut(db)),
      byUnique: select('one', 'one = ?'),
      byGroup: select('many', 'many = ?'),
      page: select('rank', 'rank >= ?', 'LIMIT ?'),
      range: select('rank', 'rank >= ? AND rank < ?'),
      close: () => Promise.resolve(db.close()),
    });
  },
};

/** Puts that arrive in one turn of the event loop share one transaction. */
function groupedPut(db: Database): (item: Item) => Promise<void> {
  const insert = db.prepare('INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?)');
  let committed: Promise<void> | undefined;
  return ({ key, value, unique, group, rank }) => {
    if (!committed) db.exec('BEGIN');
    insert.run(key, JSON.stringify(value), unique, group, rank);
    return (committed ??= setImmediate().then(() => {
      committed = undefined;
      db.exec('COMMIT');
    }));
  };
}
