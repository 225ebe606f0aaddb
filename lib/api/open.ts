import type { AssemblyOptions } from '../cluster/assemble.js';
import { openOnMachine } from '../cluster/open.js';
import type { ClusterSettings, ClusterShape } from '../cluster/types.js';
import { DEFAULT_TYPE } from '../metadata/catalog.js';
import type { MetadataState } from '../metadata/format.js';
import { invalidArgument, show } from '../util/errors.js';
import { boolean, checkOptions, type Checks, consistency, duration, integer, isRecord, later, path } from './check.js';
import { ClusterHandle } from './cluster.js';
import type { Cluster, ClusterOptions, OnDisk } from './cluster-types.js';
import { checkNodeName, parseShape } from './shape.js';

const LOCATION_CHECKS: Checks = {
  dir: path,
  memory: boolean,
  nodeDirs: checkNodeDirs,
  acceptClock: boolean,
  acceptLoss: boolean,
};

const MiB = 1024 * 1024;

export const CLUSTER_CHECKS: Checks = {
  nodes: later,
  ringSize: later,
  owners: later,
  nVal: later,
  sync: boolean,
  memoryBytes: integer(MiB, 64 * 1024 * MiB),
  timeoutMs: duration,
  consistency,
  transferBatch: integer(1, 65_536),
  antiEntropy: boolean,
  seed: integer(0, 2 ** 32 - 1),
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
  const { dir, nodeDirs, seed } = options;
  if ((dir === undefined) === !options.memory) throw invalidArgument('openCluster needs either dir or memory: true');
  if (dir === undefined && nodeDirs) throw invalidArgument('nodeDirs needs dir: a cluster in memory has no files');
  const vet = (stored: MetadataState): void => checkSameShape(stored, options);
  return new ClusterHandle(await openOnMachine({ dir, nodeDirs: nodeDirs ?? {}, vet }, seed, withDefaults(options)));
}

export function withDefaults(
  options: ClusterShape & ClusterSettings & Pick<OnDisk, 'acceptClock' | 'acceptLoss'>,
): AssemblyOptions {
  const { sync = true, memoryBytes = 192 * MiB, timeoutMs = 5000, transferBatch = 256, antiEntropy = true } = options;
  const settings = {
    sync,
    memoryBytes,
    timeoutMs,
    transferBatch,
    antiEntropy,
    consistency: options.consistency ?? 'current',
  };
  return { ...settings, shape: parseShape(options), acceptClock: options.acceptClock, acceptLoss: options.acceptLoss };
}

function checkNodeDirs(given: unknown): void {
  if (!isRecord(given)) throw invalidArgument(`nodeDirs must be an object of paths by node name, not ${show(given)}`);
  for (const [node, dir] of Object.entries(given)) {
    checkNodeName(node, []);
    path(dir, `nodeDirs.${node}`);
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
