import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { openCluster } from 'ringdex';
import type { PortableBucket } from 'ringdex/client';
import { type Item, runWriters, type Subject, type SubjectKind } from '../subject.js';

/** The default cluster: five nodes, 64 vnodes and three copies of everything. */
export const ringdex: SubjectKind = kindOf('ringdex', []);
export const resident: SubjectKind = kindOf('ringdex, resident', ['unique_bin', 'group_bin', 'rank_int']);

/** The default cluster, loaded by one call of `putMany` in place of the writers. */
export const inBulk: SubjectKind = {
  name: 'ringdex, putMany',
  async open(options): Promise<Subject> {
    const subject = await ringdex.open(options);
    const load = async (items: readonly Item[]): Promise<void> => {
      const puts = items.map((item) => ({ key: item.key, value: item.value, indexes: indexesOf(item) }));
      await subject.cluster!.bucket('items').putMany(puts);
    };
    return { ...subject, load };
  },
};

export function indexesOf({ unique, group, rank }: Item): { unique_bin: string; group_bin: string; rank_int: number } {
  return { unique_bin: unique, group_bin: group, rank_int: rank };
}

/** The default cluster of the build in a directory, or without one, of this build. */
export async function ringdexFrom(build: string | undefined): Promise<SubjectKind> {
  if (build === undefined) return ringdex;
  const other = (await import(pathToFileURL(resolve(build, 'dist/ringdex.js')).href)) as {
    openCluster: typeof openCluster;
  };
  return kindOf('ringdex', [], other.openCluster);
}

function kindOf(name: string, residents: readonly string[], open: typeof openCluster = openCluster): SubjectKind {
  return {
    name,
    async open({ dir, sync, ringSize, nVal }): Promise<Subject> {
      const cluster = await open({ dir, sync, ringSize });
      const bucket = cluster.bucket<Item['value']>('items');
      if (nVal !== undefined) await bucket.setProps({ nVal });
      for (const index of residents) await (await bucket.createIndex(index, { resident: true })).done;
      return { ...subjectOf(bucket, () => cluster.close()), cluster };
    },
  };
}

export function subjectOf(bucket: PortableBucket<Item['value']>, close: () => Promise<void>): Subject {
  const put = (item: Item): Promise<unknown> => bucket.put(item.key, item.value, { indexes: indexesOf(item) });
  return {
    load: (items, writers) => runWriters(items, writers, put),
    byUnique: async (term) => (await bucket.query({ index: 'unique_bin', eq: term })).rows,
    byGroup: async (term) => (await bucket.query({ index: 'group_bin', eq: term })).rows,
    page: async (from, limit) => (await bucket.query({ index: 'rank_int', gte: from, limit })).rows,
    range: async (from, to) => (await bucket.query({ index: 'rank_int', gte: from, lt: to })).rows,
    close,
  };
}
