// Loads the addon that locks files. It is not loaded before the first lock, so a cluster in memory does without it.
import { closeSync, openSync } from 'node:fs';
import { createRequire } from 'node:module';
import { devNull } from 'node:os';
import type * as Addon from 'fs-native-extensions';
import { codeOf } from './files.js';

export type LockAddon = typeof Addon;

let addon: LockAddon | undefined;

/** Returns undefined where the addon has no build, as on Alpine Linux, or a bundler has left it behind. */
export function loadLockAddon(): LockAddon | undefined {
  try {
    // Bundlers do not follow this call. One that writes CommonJS leaves `import.meta` empty.
    addon ??= createRequire(import.meta.url ?? __filename)('fs-native-extensions') as LockAddon;
  } catch {
    throwIfOutOfDescriptors();
  }
  return addon;
}

/** A load that fails for lack of descriptors looks like a missing addon, but is no reason to take a weaker lock. */
function throwIfOutOfDescriptors(): void {
  try {
    closeSync(openSync(devNull, 'r'));
  } catch (error) {
    if (codeOf(error) === 'EMFILE' || codeOf(error) === 'ENFILE') throw error;
  }
}
