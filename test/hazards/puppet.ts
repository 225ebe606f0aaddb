// The second process of other-process.ts. It keeps what it has opened or locked until it is killed.
import { closeSync, openSync } from 'node:fs';
import { openCluster } from 'ringdex';
import { tryLock, tryLockByName } from '../../lib/runtime/lock.js';
import { furnish, furnishingsOf } from './furnishings.js';

let cluster;
const locks = [];
const hoard = [];

/** Returns whether the lock was taken. */
function keep(lock) {
  locks.push(lock);
  return lock !== undefined;
}

const commands = {
  async open(options) {
    cluster = await openCluster(options);
    return 'opened';
  },
  close: () => cluster.close(),
  settle: () => cluster.settle().then(() => cluster.compact()),
  furnish: () => furnish(cluster),
  join: (node) => cluster.join(node),
  describe: async () => ({
    ...(await furnishingsOf(cluster)),
    warnings: cluster.status().warnings,
    storesLost: cluster.metrics().counters.storesLost,
  }),
  lock: (path) => tryLock(path).then(keep),
  lockByName: (path) => tryLockByName(path).then(keep),
  /** Takes every descriptor that the process may have, except for `spare`. */
  hoard(spare) {
    try {
      for (;;) hoard.push(openSync(process.execPath, 'r'));
    } catch (error) {
      if (error.code !== 'EMFILE') throw error;
    }
    for (const descriptor of hoard.splice(0, spare)) closeSync(descriptor);
  },
  release() {
    for (const descriptor of hoard.splice(0)) closeSync(descriptor);
  },
};

process.on('message', async ({ name, given }) => {
  try {
    process.send({ result: await commands[name](...given) });
  } catch (error) {
    process.send({ result: { code: error.code, message: error.message } });
  }
});
process.send({});
