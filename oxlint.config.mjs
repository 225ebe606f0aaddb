/** The folders of lib. Each may import only from those before it. */
export const LAYERS =
  `util ring coverage index filter document object runtime protocol vnode node metadata rpc kv query jobs
  indexing feed transactions replication faults cluster api share sim riak dump import cli`.split(/\s+/);

/** Only these reach the clock, timers and randomness directly. The others go through lib/runtime, so that a seed replays a run. */
const FACING_THE_WORLD = ['runtime', 'share', 'riak', 'dump', 'import', 'cli'];
/** These use the library as its users do, so they may import its entry point. */
const ABOVE_THE_API = LAYERS.slice(LAYERS.indexOf('api') + 1);

const message = 'Use lib/runtime, so that a seed replays a run.';
const timers = ['Timeout', 'Interval', 'Immediate'].flatMap((kind) => [`set${kind}`, `clear${kind}`]);
const worldlyImports = [
  { regex: '^(node:)?timers(/promises)?$', message },
  {
    regex: '^(node:)?(crypto|perf_hooks|process)$',
    importNamePattern:
      '^(default|random.*|pseudoRandomBytes|getRandomValues|generate.*|webcrypto|subtle|performance|hrtime|uptime)$',
    message,
  },
];
const worldlyRules = {
  'no-restricted-globals': [
    'error',
    { globals: ['Date', 'performance', 'crypto', ...timers], checkGlobalObject: true, globalObjects: ['global'] },
  ],
  'no-restricted-properties': [
    'error',
    ...['Math.random', 'process.hrtime', 'process.uptime', 'AbortSignal.timeout'].map((name) => {
      const [object, property] = name.split('.');
      return { object, property, message };
    }),
  ],
};

function rulesOf(layer, position) {
  const below = LAYERS.slice(position + 1).map((other) => `${other}/`);
  if (!ABOVE_THE_API.includes(layer)) below.push('ringdex\\.js$');
  const regex = [...below.map((path) => `^(\\./)?(\\.\\./)+(lib/)?${path}`), '^ringdex(/|$)'].join('|');
  const order = { regex, message: 'Imports point up the list of layers only.' };
  if (FACING_THE_WORLD.includes(layer)) return { 'no-restricted-imports': ['error', { patterns: [order] }] };
  return { 'no-restricted-imports': ['error', { patterns: [order, ...worldlyImports] }], ...worldlyRules };
}

export default {
  plugins: ['typescript', 'unicorn', 'oxc', 'import'],
  env: { builtin: true, node: true },
  categories: { correctness: 'error', suspicious: 'error' },
  ignorePatterns: ['dist', '**/fixtures'],
  rules: {
    'import/no-cycle': 'error',
    'import/no-named-as-default-member': 'off',
    'no-await-in-loop': 'off',
    'no-shadow': ['error', { allow: ['_'] }],
    'no-underscore-dangle': 'off',
    'typescript/consistent-return': 'off',
    'typescript/no-floating-promises': 'error',
    'typescript/no-non-null-assertion': 'off',
    'typescript/no-unsafe-type-assertion': 'off',
    'unicorn/consistent-function-scoping': 'off',
    'unicorn/no-array-reverse': 'off',
    'unicorn/no-array-sort': 'off',
  },
  overrides: [
    {
      files: ['lib/**', 'bench/**', 'examples/**', 'mutants/**'],
      rules: { 'typescript/explicit-function-return-type': ['error', { allowExpressions: true }] },
    },
    ...LAYERS.map((layer, position) => ({ files: [`lib/${layer}/**`], rules: rulesOf(layer, position) })),
    {
      // Tests have no type annotations, so these rules would only guess.
      files: ['test/**', '**/*.test.ts'],
      rules: {
        'typescript/explicit-function-return-type': 'off',
        'typescript/no-base-to-string': 'off',
        'typescript/no-misused-spread': 'off',
        'typescript/require-array-sort-compare': 'off',
        'typescript/restrict-template-expressions': 'off',
      },
    },
  ],
};
