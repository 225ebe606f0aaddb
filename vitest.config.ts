import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defaultExclude, defineConfig } from 'vitest/config';

const source = (path: string): string => fileURLToPath(new URL(`lib/${path}`, import.meta.url));

// The browser tests need Chromium, so they run only with `--mode browser`.
export default defineConfig(({ mode }) => ({
  resolve: {
    alias: [
      { find: /^ringdex$/, replacement: source('ringdex.ts') },
      { find: /^ringdex\/(server|client)$/, replacement: source('riak/$1.ts') },
      { find: /^ringdex\/(\w+)$/, replacement: source('$1/$1.ts') },
    ],
  },
  test: {
    include: mode === 'browser' ? ['test/browser/*.test.ts'] : ['test/**/*.test.ts', 'examples/**/*.test.ts'],
    exclude: mode === 'browser' ? defaultExclude : [...defaultExclude, 'test/browser/**'],
    // Many tests wait on disks and other processes, so even two cores can keep three files going.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
}));
