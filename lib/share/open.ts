import { handleOf } from '../api/assemble.js';
import { checkOptions, type Checks, isRecord } from '../api/check.js';
import { CLUSTER_CHECKS, withDefaults } from '../api/cluster-options.js';
import type { Cluster, ClusterOptions } from '../api/cluster-types.js';
import { openOnMachine } from '../cluster/open.js';
import type { ClusterShape } from '../cluster/types.js';
import { DEFAULT_TYPE } from '../metadata/catalog.js';
import type { MetadataState } from '../metadata/format.js';
import { checkNodeName } from '../ring/node-name.js';
import { invalidArgument, show } from '../util/errors.js';
import * as is from '../api/is.js';

const LOCATION_CHECKS: Checks = {
  dir: is.path,
  memory: is.boolean,
  share: is.boolean,
  nodeDirs: checkNodeDirs,
  acceptClock: is.boolean,
  acceptLoss: is.boolean,
};

/**
 * Opens the cluster in a directory, creating it if there is none, or a new one in memory. All its nodes start.
 *
 * @example
 * const cluster = await openCluster({ dir: './data' });
 * await cluster.close();
 */
export async function openCluster(options: ClusterOptions): Promise<Cluster> {
  checkOptions('openCluster', options, { ...LOCATION_CHECKS, ...CLUSTER_CHECKS });
  const { dir, nodeDirs, seed, share } = options;
  if ((dir === undefined) === !options.memory) throw invalidArgument('openCluster needs either dir or memory: true');
  if (dir === undefined && nodeDirs) throw invalidArgument('nodeDirs needs dir: a cluster in memory has no files');
  if (dir === undefined && share) throw invalidArgument('share needs dir, by which other processes find the cluster');
  const vet = (stored: MetadataState): void => checkSameShape(stored, options);
  const modules = await openOnMachine(
    { dir, nodeDirs: nodeDirs ?? {}, vet, isShared: share },
    seed,
    withDefaults(options),
  );
  const cluster = handleOf(modules);
  try {
    // Most programs share nothing, and need not load the code for sockets.
    if (share && dir !== undefined) await (await import('./listener.js')).share(dir, cluster, modules);
    return cluster;
  } catch (error) {
    await cluster.close();
    throw error;
  }
}

function checkNodeDirs(given: unknown): void {
  if (!isRecord(given)) throw invalidArgument(`nodeDirs must be an object of paths by node name, not ${show(given)}`);
  for (const [node, dir] of Object.entries(given)) {
    checkNodeName(node, []);
    is.path(dir, `nodeDirs.${node}`);
  }
}

function checkSameShape({ owners, types }: MetadataState, shape: ClusterShape): void {
  const ringSize = shape.ringSize ?? shape.owners?.length ?? owners.length;
  if (ringSize !== owners.length) {
    throw invalidArgument(
      `ringSize is ${ringSize}, but this cluster was created with ${owners.length}, which cannot change`,
    );
  }
  const { nVal } = types.find(({ name }) => name === DEFAULT_TYPE)!.props;
  if (shape.nVal === undefined || shape.nVal === nVal) return;
  throw invalidArgument(
    `nVal is ${shape.nVal}, but this cluster was created with ${nVal}: change a bucket's with setProps`,
  );
}
