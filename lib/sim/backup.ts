import type { Bucket } from '../api/bucket-types.js';
import { ClusterHandle } from '../api/cluster.js';
import type { AnyQuery } from '../api/query-types.js';
import { messageOf } from '../util/errors.js';
import type { Harness } from './harness.js';
import { Media } from './media.js';
import { overriding } from './recorded-bucket.js';
import { recordQueries } from './recorded-queries.js';

/**
 * Makes a backup, opens it, and reads a bucket from it. The history shows all of that as one query of the cluster, so the
 * checker requires the copy to hold what the cluster held during the call. The copy must be readable if `isSound` says
 * that no store was harmed.
 */
export async function checkBackup(harness: Harness, name: string, isSound: () => boolean): Promise<void> {
  const { cluster, world, chronicle } = harness;
  const readCopy = async (query: AnyQuery): Promise<unknown> => {
    const [dir, copy] = [`backup-${chronicle.mark()}`, new Media()];
    world.media.backups.set(dir, copy);
    await cluster.backup(dir).finally(() => world.media.backups.delete(dir));
    chronicle.event({ topic: 'cluster', label: 'backup', nodes: [] });
    return world
      .visit(copy, harness.options, (modules) => new ClusterHandle(modules).bucket(name).query(query))
      .catch((error: unknown) => {
        if (isSound()) harness.report('unavailable', `a backup could not be read: ${messageOf(error)}`);
        throw error;
      });
  };
  const source = overriding(harness.bucket(name), { query: readCopy });
  await (recordQueries(source, name, undefined, chronicle) as Bucket).query({ index: '$key', values: true });
}
