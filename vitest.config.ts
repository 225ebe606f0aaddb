import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defaultExclude, defineConfig } from 'vitest/config';

const source = (path: string): string => fileURLToPath(new URL(`lib/${path}`, import.meta.url));

const BROWSER = 'test/browser/*.test.ts';
/** These replace modules, so each needs a worker of its own. */
const MOCKING = ['test/cluster/backup-target.test.ts', 'test/hazards/failed-writes.test.ts'];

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
    // Many tests wait on disks and other processes, so even two cores can keep three files going.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    // They are far above what a test takes, so that a machine that is only busy fails none.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    projects:
      mode === 'browser'
        ? [{ extends: true, test: { name: 'browser', include: [BROWSER] } }]
        : [
            // Files share their workers, which spares loading and warming the library for each.
            {
              extends: true,
              test: {
                name: 'shared',
                include: ['test/**/*.test.ts', 'examples/**/*.test.ts'],
                exclude: [...defaultExclude, BROWSER, ...MOCKING],
                isolate: false,
              },
            },
            { extends: true, test: { name: 'isolated', include: MOCKING } },
          ],
  },
}));
