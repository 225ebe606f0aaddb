import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defaultExclude, defineConfig } from 'vitest/config';

const source = (path: string): string => fileURLToPath(new URL(`lib/${path}`, import.meta.url));

/** Each of these runs only with `--mode NAME`. The browser tests need Chromium, and the others take long. */
const APART: Record<string, string> = {
  browser: 'test/browser/*.test.ts',
  planted: 'test/sim/*planted.test.ts',
  package: 'test/package/*.test.ts',
  commands: 'test/{docs-shell,cli/sim}.test.ts',
};
/** With `--mode attached`, these tests of embedded buckets get their handles through `attach`. */
const ATTACHED = [
  'test/api/{objects,queries,buckets,bad-input,small-traps}.test.ts',
  'test/kv/{update,bulk,origins,expiry}.test.ts',
  'test/{feed,indexing}/*.test.ts',
  'test/jobs/{awaited,where}.test.ts',
  'test/query/{rows,bad-input,large-values}.test.ts',
  'test/document/{values,indexes}.test.ts',
];
const SETUPS: Record<string, string> = { package: 'test/package/pack.ts' };
/** These replace modules, so each needs a worker of its own. */
const MOCKING = ['test/cluster/backup-target.test.ts', 'test/hazards/failed-writes.test.ts'];

function projectsOf(name: string): object[] {
  if (name === 'attached') return [{ name, include: ATTACHED, env: { ATTACHED: '1' }, isolate: false }];
  if (name in APART) return [{ name, include: [APART[name]], globalSetup: SETUPS[name] }];
  return [
    // Files share their workers, which spares loading and warming the library for each.
    {
      name: 'shared',
      include: ['test/**/*.test.ts', 'examples/**/*.test.ts'],
      exclude: [...defaultExclude, ...Object.values(APART), ...MOCKING],
      isolate: false,
    },
    { name: 'isolated', include: MOCKING },
  ];
}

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
    projects: projectsOf(mode).map((test) => ({ extends: true, test })),
  },
}));
