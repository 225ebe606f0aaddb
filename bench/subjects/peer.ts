import { createRequire } from 'node:module';

// This file runs from `bench/dist/subjects`.
const require = createRequire(new URL('../../peers/package.json', import.meta.url));

/** Loads a package from `bench/peers`, which is installed apart from ringdex's own dependencies. */
export function loadPeer(name: string): unknown {
  try {
    return require(name);
  } catch (cause) {
    throw new Error(`${name} did not load. Install the peers with: npm ci --prefix bench/peers`, { cause });
  }
}
