import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Row, runWriters, type Subject, type SubjectKind } from '../subject.js';
import { loadPeer } from './peer.js';

interface Database {
  put(document: object): Promise<unknown>;
  createIndex(request: object): Promise<unknown>;
  find(request: object): Promise<{ docs: ({ _id: string } & Record<string, unknown>)[] }>;
  close(): Promise<void>;
}

const fields = ['unique', 'group', 'rank'];

/** PouchDB on LevelDB, with a pouchdb-find index for each term. It has no way to ask for fsync. */
export const pouchdb: SubjectKind = {
  name: 'pouchdb-find',
  async open({ dir }): Promise<Subject> {
    const PouchDB = loadPeer('pouchdb-node') as { new (name: string): Database; plugin(plugin: unknown): void };
    PouchDB.plugin(loadPeer('pouchdb-find'));
    mkdirSync(dir, { recursive: true });
    const db = new PouchDB(join(dir, 'items'));
    for (const field of fields) await db.createIndex({ index: { fields: [field] } });

    async function find(field: string, test: object, limit = 1_000_000): Promise<Row[]> {
      const { docs } = await db.find({ selector: { [field]: test }, fields: ['_id', field], limit });
      return docs.map((document) => ({ term: document[field], key: document._id.slice(1) }));
    }

    return {
      async load(items, writers) {
        // An id may not start with '_', and a key may.
        await runWriters(items, writers, ({ key, ...rest }) => db.put({ _id: `k${key}`, ...rest }));
        // Its indexes catch up only when they are read.
        for (const field of fields) await find(field, { $gt: null }, 1);
      },
      byUnique: (term) => find('unique', { $eq: term }),
      byGroup: (term) => find('group', { $eq: term }),
      page: (from, limit) => find('rank', { $gte: from }, limit),
      range: (from, to) => find('rank', { $gte: from, $lt: to }),
      close: () => db.close(),
    };
  },
};
