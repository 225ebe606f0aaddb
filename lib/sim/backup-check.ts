import { handleOf } from '../api/assemble.js';
import type { Bucket } from '../api/bucket-types.js';
import type { AnyQuery } from '../api/query-types.js';
import type { Modules } from '../cluster/assemble.js';
import { messageOf } from '../util/errors.js';
import { showValue } from './checker/terms.js';
import type { Harness } from './harness.js';
import { Media } from './media.js';
import { overriding } from './recording/bucket.js';
import { recordQueries } from './recording/queries.js';
import { TWINS } from './transaction-workload.js';

/**
 * Makes a backup, opens it, and reads a bucket from it. The history shows all of that as one query of the cluster, so the
 * checker requires the copy to hold what the cluster held during the call. The copy must be readable if `isSound` says
 * that no store was harmed.
 */
export async function checkBackup(harness: Harness, name: string, isSound: () => boolean): Promise<void> {
  const { cluster, world, media, recorder } = harness;
  const readCopy = async (query: AnyQuery): Promise<unknown> => {
    const [dir, copy] = [`backup-${recorder.mark()}`, new Media()];
    media.backups.set(dir, copy);
    await cluster.backup(dir).finally(() => media.backups.delete(dir));
    recorder.event({ topic: 'cluster', label: 'backup', nodes: [] });
    return world
      .visit(copy, harness.options, async (modules) => {
        if (harness.inventory.buckets.has('ledger') && isSound()) await checkTwins(harness, modules);
        return handleOf(modules).bucket(name).query(query);
      })
      .catch((error: unknown) => {
        if (isSound()) harness.report('unavailable', `a backup could not be read: ${messageOf(error)}`);
        throw error;
      });
  };
  const source = overriding(harness.bucket(name), { query: readCopy });
  await (recordQueries(source, name, undefined, recorder) as Bucket).query({ index: '$key', values: true });
}

/** The twins are only ever written together, so a backup that holds all of a transaction or none has them equal. */
async function checkTwins(harness: Harness, backup: Modules): Promise<void> {
  const twins = await handleOf(backup).bucket('ledger').getMany(TWINS);
  const values = twins.map((twin) => showValue(twin?.value));
  if (new Set(values).size > 1)
    harness.report('not-atomic', `a backup holds part of a transaction: ${values.join(', ')}`);
}
