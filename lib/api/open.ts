import { Control, initialState, type Settings } from '../control/control.js';
import { type ControlState, decodeState } from '../control/state.js';
import { invalidArgument } from '../errors.js';
import { Injector } from '../faults/injector.js';
import { openDirectory } from '../runtime/directory.js';
import { MemoryDisk } from '../runtime/memory-disk.js';
import type { Runtime } from '../runtime/runtime.js';
import { seededRandom, systemClock } from '../runtime/system.js';
import { LocalTransport } from '../runtime/transport.js';
import { boolean, type Checks, checkOptions, consistency, duration, integer, later, must } from './check.js';
import { ClusterHandle } from './cluster.js';
import type { Cluster, ClusterOptions, ClusterSettings, ClusterShape } from './cluster-types.js';
import { Engine } from './engine.js';
import { parseShape } from './shape.js';

const MiB = 1024 * 1024;
/** The part of the memory budget that goes to the stores' caches and write buffers. */
const STORES_SHARE = 0.75;

const PLACE_CHECKS: Checks = {
  dir: must('a path', (value) => typeof value === 'string' && value !== ''),
  memory: boolean,
};

export const CLUSTER_CHECKS: Checks = {
  nodes: later,
  ringSize: later,
  owners: later,
  sync: boolean,
  memoryBytes: integer(MiB, 64 * 1024 * MiB),
  timeoutMs: duration,
  consistency,
  transferBatch: integer(1, 65_536),
  antiEntropy: boolean,
  seed: integer(0, 2 ** 32 - 1),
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
  const storeBytes = (): number =>
    Math.min((control.settings.memoryBytes * STORES_SHARE) / control.members.size, 2048 * MiB);
  const disk = dir === undefined ? new MemoryDisk() : await openDirectory(dir, { vet, storeBytes });
  const runtime = { clock: systemClock, random: seededRandom(options.seed), transport: new LocalTransport(), disk };
  try {
    const engine = await assemble(runtime, options);
    control = engine.control;
    await engine.keeper.open();
    return new ClusterHandle(engine);
  } catch (error) {
    await disk.close();
    throw error;
  }
}

/** Puts a cluster together on any runtime, from its control file if it has one. No node is started. */
export async function assemble(runtime: Runtime, options: ClusterShape & ClusterSettings): Promise<Engine> {
  const saved = await runtime.disk.readControl();
  const state = saved ? decodeState(saved) : initialState(newClusterId(runtime), parseShape(options));
  const injector = new Injector(runtime);
  return new Engine(new Control(injector.runtime, settingsOf(options), state), injector);
}

function settingsOf(options: ClusterSettings): Settings {
  return {
    sync: options.sync ?? true,
    memoryBytes: options.memoryBytes ?? 128 * MiB,
    timeoutMs: options.timeoutMs ?? 5000,
    consistency: options.consistency ?? 'current',
    transferBatch: options.transferBatch ?? 256,
    antiEntropy: options.antiEntropy ?? true,
  };
}

function checkSameRing(state: ControlState, shape: ClusterShape): void {
  const wanted = shape.ringSize ?? shape.owners?.length ?? state.owners.length;
  if (wanted === state.owners.length) return;
  throw invalidArgument(
    `ringSize is ${wanted}, but this cluster was created with ${state.owners.length}, which cannot change`,
  );
}

function newClusterId({ random }: Runtime): string {
  return random.below(2 ** 48).toString(36);
}
