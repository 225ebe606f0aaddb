import { decodeState, type MetadataState } from '../metadata/format.js';
import { recoverMetadata } from '../metadata/recovery.js';
import { type DirectoryOptions, openDirectory } from '../runtime/directory.js';
import { awaitClosing, noteClosing } from '../runtime/holder.js';
import { canonical } from '../runtime/layout.js';
import { MemoryDisk } from '../runtime/memory-disk.js';
import { LocalTransport } from '../runtime/runtime.js';
import { seededRandom, systemClock } from '../runtime/system.js';
import { assemble, type AssemblyOptions, type Modules } from './assemble.js';

/** A short `timeoutMs` is for noticing injected faults quickly. A real disk gets at least this long. */
const DISK_TIMEOUT_MS_MIN = 5000;

/** Where a cluster lives on a real machine. */
export interface Location {
  /** Undefined for a cluster in memory. */
  readonly dir: string | undefined;
  readonly nodeDirs: Readonly<Record<string, string>>;
  readonly isShared?: boolean | undefined;
  /** With false, the jobs that were running at the last close stay as they are, for the next opening. */
  readonly resumesJobs?: boolean | undefined;
  /** Throws if the options do not suit the cluster that the directory holds. It runs before anything there changes. */
  readonly vet: (stored: MetadataState) => void;
}

/** Opens a cluster on the real clock and a real disk, starts its nodes and resumes its jobs. */
export async function openOnMachine(
  { dir, nodeDirs, vet, isShared = false, resumesJobs = true }: Location,
  seed: number | undefined,
  options: AssemblyOptions,
): Promise<Modules> {
  // The disk asks for these only once it is used for stores, which is after they have been assembled.
  let modules: Modules;
  const directory: DirectoryOptions = {
    nodeDirs,
    isShared,
    timeoutMs: Math.max(options.timeoutMs, DISK_TIMEOUT_MS_MIN),
    vet: (copies, dirs) => vet(recoverMetadata(copies, dirs).state),
    isForeign: (metadata) => (decodeState(metadata) ?? modules).clusterId !== modules.clusterId,
    isMember: (node) => modules.members.has(node),
    storeBytes: () => modules.budget.storeBytes(),
  };
  const path = dir && (await canonical(dir));
  if (path) await awaitClosing(path);
  const disk = dir === undefined ? new MemoryDisk() : await openDirectory(dir, directory);
  try {
    modules = await assemble(
      { clock: systemClock, random: seededRandom(seed), transport: new LocalTransport(), disk },
      options,
    );
    await modules.lifecycle.open();
    if (resumesJobs) modules.lifecycle.resumeJobs();
    if (path) modules.shutdown.once(() => noteClosing(path, modules.lifecycle.closed));
    return modules;
  } catch (error) {
    await disk.close();
    throw error;
  }
}
