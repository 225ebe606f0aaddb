import { DEFAULT_TYPE } from '../metadata/catalog.js';
import type { Control } from '../metadata/store.js';
import { recoverMetadata } from '../metadata/recovery.js';
import { type MetadataState, decodeState } from '../metadata/format.js';
import { invalidArgument, show } from '../util/errors.js';
import { openDirectory } from '../runtime/directory.js';
import { MemoryDisk } from '../runtime/memory-disk.js';
import type { Disk } from '../runtime/runtime.js';
import { seededRandom, systemClock } from '../runtime/system.js';
import { LocalTransport } from '../runtime/transport.js';
import { assemble, CLUSTER_CHECKS, settingsOf } from '../cluster/assemble.js';
import { boolean, type Checks, checkOptions, isRecord, path } from './check.js';
import { ClusterHandle } from './cluster.js';
import type { Cluster, ClusterOptions, ClusterShape } from './cluster-types.js';
import { checkNodeName, parseShape } from './shape.js';

const PLACE_CHECKS: Checks = {
  dir: path,
  memory: boolean,
  nodeDirs: checkNodeDirs,
  acceptClock: boolean,
  acceptLoss: boolean,
};

/** A short `timeoutMs` is for noticing injected faults quickly. A real disk gets at least this long. */
const DISK_TIMEOUT_MS_MIN = 5000;

/** Opens the cluster in a directory, creating it if there is none, or a new one in memory. All its nodes start. */
export async function openCluster(options: ClusterOptions): Promise<Cluster> {
  checkOptions('openCluster', options, { ...PLACE_CHECKS, ...CLUSTER_CHECKS });
  const { dir } = options;
  if ((dir === undefined) === !options.memory) throw invalidArgument('openCluster needs either dir or memory: true');
  if (dir === undefined && options.nodeDirs)
    throw invalidArgument('nodeDirs needs dir: a cluster in memory has no files');
  // Nothing is created for options that would be refused.
  parseShape(options);
  let control: Control;
  const disk = dir === undefined ? new MemoryDisk() : await openDisk(dir, options, () => control);
  const runtime = { clock: systemClock, random: seededRandom(options.seed), transport: new LocalTransport(), disk };
  try {
    const engine = await assemble(runtime, options);
    control = engine.control;
    await engine.open();
    return new ClusterHandle(engine);
  } catch (error) {
    await disk.close();
    throw error;
  }
}

/** The disk asks for `control` only once it is used for stores. */
function openDisk(dir: string, options: ClusterOptions, control: () => Control): Promise<Disk> {
  return openDirectory(dir, {
    nodeDirs: options.nodeDirs ?? {},
    timeoutMs: Math.max(settingsOf(options).timeoutMs, DISK_TIMEOUT_MS_MIN),
    vet: (copies, nodeDirs) => checkSameShape(recoverMetadata(copies, nodeDirs).state, options),
    isForeign(metadata) {
      const state = decodeState(metadata);
      return state !== undefined && state.clusterId !== control().clusterId;
    },
    isMember: (node) => control().members.has(node),
    storeBytes: () => control().storeBytes(),
  });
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
