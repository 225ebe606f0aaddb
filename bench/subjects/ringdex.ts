import { openCluster, type Query } from 'ringdex';
import { type Item, type Row, runWriters, type Subject, type SubjectKind } from '../subject.js';

/** The default cluster: five nodes, 64 vnodes and three copies of everything. */
export const ringdex: SubjectKind = {
  name: 'ringdex',
  async open({ dir, sync }): Promise<Subject> {
    const cluster = await openCluster({ dir, sync });
    const bucket = cluster.bucket<Item['value']>('items');
    const put = ({ key, value, unique, group, rank }: Item): Promise<unknown> =>
      bucket.put(key, value, { indexes: { unique_bin: unique, group_bin: group, rank_int: rank } });
    const rows = async (query: Query): Promise<readonly Row[]> => (await bucket.query(query)).rows;

    return {
      load: (items, writers) => runWriters(items, writers, put),
      byUnique: (term) => rows({ index: 'unique_bin', eq: term }),
      byGroup: (term) => rows({ index: 'group_bin', eq: term }),
      page: (from, limit) => rows({ index: 'rank_int', gte: from, limit }),
      range: (from, to) => rows({ index: 'rank_int', gte: from, lt: to }),
      close: () => cluster.close(),
    };
  },
};
