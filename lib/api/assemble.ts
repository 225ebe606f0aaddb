import { Control, initialState, type Settings } from '../control/control.js';
import { decodeState } from '../control/state.js';
import { Injector } from '../faults/injector.js';
import type { Runtime } from '../runtime/runtime.js';
import { boolean, type Checks, consistency, duration, integer, later } from './check.js';
import type { ClusterSettings, ClusterShape } from './cluster-types.js';
import { Engine } from './engine.js';
import { parseShape } from './shape.js';

const MiB = 1024 * 1024;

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
    memoryBytes: options.memoryBytes ?? 192 * MiB,
    timeoutMs: options.timeoutMs ?? 5000,
    consistency: options.consistency ?? 'current',
    transferBatch: options.transferBatch ?? 256,
    antiEntropy: options.antiEntropy ?? true,
  };
}

function newClusterId({ random }: Runtime): string {
  return random.below(2 ** 48).toString(36);
}
