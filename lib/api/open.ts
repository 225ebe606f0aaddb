import type { Control } from '../control/control.js';
import { type ControlState, decodeState } from '../control/state.js';
import { invalidArgument } from '../errors.js';
import { openDirectory } from '../runtime/directory.js';
import { MemoryDisk } from '../runtime/memory-disk.js';
import { seededRandom, systemClock } from '../runtime/system.js';
import { LocalTransport } from '../runtime/transport.js';
import { assemble, CLUSTER_CHECKS } from './assemble.js';
import { boolean, type Checks, checkOptions, must } from './check.js';
import { ClusterHandle } from './cluster.js';
import type { Cluster, ClusterOptions, ClusterShape } from './cluster-types.js';
import { parseShape } from './shape.js';

const PLACE_CHECKS: Checks = {
  dir: must('a path', (value) => typeof value === 'string' && value !== ''),
  memory: boolean,
};

/** Opens the cluster in a directory, creating it if there is none, or a new one in memory. All its nodes start. */
export async function openCluster(options: ClusterOptions): Promise<Cluster> {
  checkOptions('openCluster', options, { ...PLACE_CHECKS, ...CLUSTER_CHECKS });
  const { dir } = options;
  if ((dir === undefined) === !options.memory) throw invalidArgument('openCluster needs either dir or memory: true');
  // Nothing is created for options that would be refused.
  parseShape(options);
  let control: Control;
  const vet = (bytes: Uint8Array): void => checkSameRing(decodeState(bytes), options);
  const storeBytes = (): number => control.storeBytes();
  const disk = dir === undefined ? new MemoryDisk() : await openDirectory(dir, { vet, storeBytes });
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

function checkSameRing(state: ControlState, shape: ClusterShape): void {
  const wanted = shape.ringSize ?? shape.owners?.length ?? state.owners.length;
  if (wanted === state.owners.length) return;
  throw invalidArgument(
    `ringSize is ${wanted}, but this cluster was created with ${state.owners.length}, which cannot change`,
  );
}
