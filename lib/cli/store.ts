import { readdir } from 'node:fs/promises';
import { type Cluster, type ClusterSettings, type ClusterShape, openCluster } from '../ringdex.js';
import { attach } from '../share/attach.js';
import type { AttachedCluster } from '../share/types.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';

/** A cluster that this process has opened, or has attached to. */
export type Store = Cluster | AttachedCluster;

/** The flags of every command that takes a directory. */
export interface StoreFlags {
  /** From `--node-dir NAME=PATH`. */
  readonly nodeDir?: Readonly<Record<string, string>> | undefined;
}

export function isOwned(store: Store): store is Cluster {
  return 'ring' in store;
}

/** Opens a directory, or attaches to the process that shares it. Only with `create` does it make a cluster, of that shape. */
export async function withStore<Result>(
  dir: string,
  { nodeDir, create }: StoreFlags & { readonly create?: (ClusterShape & ClusterSettings) | undefined },
  use: (store: Store) => Promise<Result>,
): Promise<Result> {
  if (!create && !(await readdir(dir).catch(() => [])).some((name) => name.startsWith('ringdex.')))
    throw invalidArgument(`there is no cluster in ${show(dir)}`);
  const store = await openCluster({ ...create, dir, nodeDirs: nodeDir }).catch((error: unknown) => {
    if (error instanceof RingdexError && error.code === 'LOCKED') return attach(dir);
    throw error;
  });
  try {
    return await use(store);
  } finally {
    await store.close();
  }
}
