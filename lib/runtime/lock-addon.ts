// Loads the addon that locks files. It is not loaded before the first lock, so a cluster in memory does without it.
import { createRequire } from 'node:module';
import type * as Addon from 'fs-native-extensions';
import { checkRoomToLoad } from './descriptors.js';

export type LockAddon = typeof Addon;

let addon: LockAddon | undefined;

/** Returns undefined where the addon has no build, as on Alpine Linux, or a bundler has left it behind. */
export function loadLockAddon(): LockAddon | undefined {
  if (addon) return addon;
  checkRoomToLoad();
  try {
    // Bundlers do not follow this call. One that writes CommonJS leaves `import.meta` empty.
    return (addon = createRequire(import.meta.url ?? __filename)('fs-native-extensions') as LockAddon);
  } catch {
    return undefined;
  }
}
