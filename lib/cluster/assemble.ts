import { Control, initialState, type Settings } from '../metadata/store.js';
import { checkNotOutvoted, recoverMetadata } from '../metadata/recovery.js';
import { leaseLeftMs } from '../metadata/time.js';
import { FaultInjector } from '../faults/injector.js';
import type { Runtime } from '../runtime/runtime.js';
import { boolean, type Checks, consistency, duration, integer, later } from '../api/check.js';
import type { ClusterSettings, ClusterShape, OnDisk } from '../api/cluster-types.js';
import { Engine } from './gate.js';
import { parseShape } from '../api/shape.js';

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

/** Puts a cluster together on any runtime, from its metadata if it has any. No node is started. */
export async function assemble(
  runtime: Runtime,
  options: ClusterShape & ClusterSettings & Pick<OnDisk, 'acceptClock' | 'acceptLoss'>,
): Promise<Engine> {
  const { clock, disk } = runtime;
  const copies = await disk.readMetadata();
  const recovered = copies.length > 0 ? recoverMetadata(copies, disk.nodeDirs) : undefined;
  if (recovered && !options.acceptLoss) checkNotOutvoted(recovered);
  const state = recovered?.state ?? initialState(newClusterId(runtime), parseShape(options));
  const waitMs = leaseLeftMs(state, clock.now());
  if (waitMs > 0) await new Promise<void>((resolve) => clock.after(waitMs, resolve, true));
  const injector = new FaultInjector(runtime);
  const control = new Control(injector.runtime, settingsOf(options), state);
  if (options.acceptClock) control.time.acceptWallClock();
  if (recovered?.controlFile) control.events.emit('metadataRecovered', { controlFile: recovered.controlFile });
  return new Engine(control, injector);
}

export function settingsOf(options: ClusterSettings): Settings {
  return {
    sync: options.sync ?? true,
    memoryBytes: options.memoryBytes ?? 192 * MiB,
    timeoutMs: options.timeoutMs ?? 5000,
    consistency: options.consistency ?? 'current',
    transferBatch: options.transferBatch ?? 256,
    antiEntropy: options.antiEntropy ?? true,
  };
}

/** Two clusters on disk must be told apart by their files, even if they were created with one seed. */
function newClusterId({ clock, disk, random }: Runtime): string {
  return (random.below(2 ** 48) + (disk.nodeDirs ? clock.now() : 0)).toString(36);
}
