// A child process that kills itself in the middle of a backup. Arguments: the cluster's directory and the backup's.
import { openCluster } from 'ringdex';

const [dir, to] = process.argv.slice(2);
const cluster = await openCluster({ dir, sync: false });
await cluster.backup(to, { onProgress: ({ done }) => done > 0 && process.kill(process.pid, 'SIGKILL') });
