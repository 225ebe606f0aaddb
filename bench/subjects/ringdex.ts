import { openCluster } from 'ringdex';
import type { PortableBucket } from 'ringdex/client';
import { type Item, runWriters, type Subject, type SubjectKind } from '../subject.js';

/** The default cluster: five nodes, 64 vnodes and three copies of everything. */
export const ringdex: SubjectKind = {
  name: 'ringdex',
  async open({ dir, sync }): Promise<Subject> {
    const cluster = await openCluster({ dir, sync });
    return subjectOf(cluster.bucket<Item['value']>('items'), () => cluster.close());
  },
};

export function subjectOf(bucket: PortableBucket<Item['value']>, close: () => Promise<void>): Subject {
  const put = ({ key, value, unique, group, rank }: Item): Promise<unknown> =>
    bucket.put(key, value, { indexes: { unique_bin: unique, group_bin: group, rank_int: rank } });
  return {
    load: (items, writers) => runWriters(items, writers, put),
    byUnique: async (term) => (await bucket.query({ index: 'unique_bin', eq: term })).rows,
    byGroup: async (term) => (await bucket.query({ index: 'group_bin', eq: term })).rows,
    page: async (from, limit) => (await bucket.query({ index: 'rank_int', gte: from, limit })).rows,
    range: async (from, to) => (await bucket.query({ index: 'rank_int', gte: from, lt: to })).rows,
    close,
  };
}
