// Gives a command its cluster, by opening the directory or by attaching to the process that has it open.
import { setImmediate } from 'node:timers/promises';
import { checkHoldsCluster } from '../cluster/presence.js';
import { type Cluster, type ClusterSettings, type ClusterShape, openCluster } from '../ringdex.js';
import { attach } from '../share/attach.js';
import type { AttachedCluster } from '../share/types.js';
import { RingdexError } from '../util/errors.js';
import { complain } from './terminal.js';

/** A cluster that this process has opened, or has attached to. */
export type Store = Cluster | AttachedCluster;

/** The flags of every command that takes a directory. */
export interface StoreFlags {
  /** From `--node-dir NAME=PATH`. */
  readonly nodeDir?: Readonly<Record<string, string>> | undefined;
}

export interface StoreOptions extends StoreFlags {
  /** Only with this is a cluster made where there is none, and it then has this shape. */
  readonly create?: (ClusterShape & ClusterSettings) | undefined;
  readonly timeoutMs?: number | undefined;
  /** The command's own output tells of damage and of stopped nodes, so standard error need not. */
  readonly reportsHealth?: boolean | undefined;
}

export interface OpenedStore {
  readonly store: Store;
  /** A sentence for each damaged store or control file. It grows while the cluster is open, and is empty if attached. */
  readonly damage: readonly string[];
}

const NODE_DIR_ADVICE = 'give each node that is on another disk as --node-dir NAME=PATH';

export function isOwned(store: Store): store is Cluster {
  return 'ring' in store;
}

/** Runs `use` on the cluster that `openStore` gives, and closes that afterwards. */
export async function withStore<Result>(
  dir: string,
  options: StoreOptions,
  use: (store: Store, damage: readonly string[]) => Promise<Result>,
): Promise<Result> {
  const { store, damage } = await openStore(dir, options);
  try {
    return await use(store, damage);
  } finally {
    await store.close();
  }
}

/** Opens a directory, or attaches to the process that shares it. What opening finds wrong goes to standard error. */
export async function openStore(dir: string, options: StoreOptions): Promise<OpenedStore> {
  const { nodeDir, create, timeoutMs, reportsHealth } = options;
  if (!create) await checkHoldsCluster(dir, nodeDir);
  let cluster: Cluster;
  try {
    // A command ends too soon for background repair to be of use, and `check` must see for itself all that is mended.
    cluster = await openCluster({ antiEntropy: false, timeoutMs, ...create, dir, nodeDirs: nodeDir });
  } catch (error) {
    if (!(error instanceof RingdexError)) throw error;
    // A holder that has yet to name itself looks like no holder at all to `attach`.
    const explain = (failure: RingdexError): Promise<never> =>
      Promise.reject(failure.code === 'CLOSED' ? error : failure);
    if (error.code === 'LOCKED') return { store: await attach(dir).catch(explain), damage: [] };
    throw new RingdexError(error.code, withFlagAdvice(error.message), { cause: error });
  }
  const damage: string[] = [];
  const note = (finding: string): void => {
    damage.push(finding);
    if (!reportsHealth) complain(`${finding}: run ringdex check`);
  };
  cluster.on('storeLost', ({ node, cause }) => note(`the store of ${node} was unusable (${cause})`));
  cluster.on('metadataRecovered', ({ controlFile }) => note(`the control file was ${controlFile}`));
  // The events of opening come in the next turn of the event loop.
  await setImmediate();
  if (!reportsHealth) {
    for (const warning of cluster.status().warnings)
      if (warning.includes('nodeDirs')) complain(withFlagAdvice(warning));
  }
  return { store: cluster, damage };
}

/** The library's messages name its option `nodeDirs`, for which the commands have a flag. */
export function withFlagAdvice(message: string): string {
  return message.includes('nodeDirs') ? `${message}; ${NODE_DIR_ADVICE}` : message;
}
