import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { LAYERS } from '../oxlint.config.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));

const WORLDLY = ['runtime', 'share', 'riak', 'dump', 'import', 'cli'];

const using = (expression) => `export const used: unknown = ${expression};`;
const importing = (clause, from) => `import ${clause} from '${from}';\n${using('it')}`;

/** Ways to reach the clock, timers or randomness, each with the rule that stops it. */
const ESCAPES = [
  [using('Date.now()'), 'no-restricted-globals'],
  [using('new Date()'), 'no-restricted-globals'],
  [using('globalThis.Date.now()'), 'no-restricted-globals'],
  [using('performance.now()'), 'no-restricted-globals'],
  [using('crypto.randomUUID()'), 'no-restricted-globals'],
  [using('setTimeout(() => 1, 1)'), 'no-restricted-globals'],
  [using('setInterval(() => 1, 1)'), 'no-restricted-globals'],
  [using('setImmediate(() => 1)'), 'no-restricted-globals'],
  [using('Math.random()'), 'no-restricted-properties'],
  [using('process.hrtime.bigint()'), 'no-restricted-properties'],
  [using('AbortSignal.timeout(1)'), 'no-restricted-properties'],
  [importing('{ setTimeout as it }', 'node:timers'), 'no-restricted-imports'],
  [importing('{ setTimeout as it }', 'node:timers/promises'), 'no-restricted-imports'],
  [importing('{ randomBytes as it }', 'node:crypto'), 'no-restricted-imports'],
  [importing('it', 'crypto'), 'no-restricted-imports'],
  [importing('* as it', 'node:crypto'), 'no-restricted-imports'],
  [importing('{ performance as it }', 'node:perf_hooks'), 'no-restricted-imports'],
  [importing('{ hrtime as it }', 'node:process'), 'no-restricted-imports'],
];

const UNANNOTATED = 'export function one() {\n  return 1;\n}';
const FLOATING = 'export function start(): void {\n  Promise.resolve(1);\n}';

/** Path, source, and the rules that it breaks. */
const SAMPLES = [
  ['lib/kv/unannotated.ts', UNANNOTATED, ['explicit-function-return-type']],
  ['test/unannotated.test.ts', UNANNOTATED, []],
  ['lib/kv/floating.ts', FLOATING, ['no-floating-promises']],
  ['test/floating.test.ts', FLOATING, ['no-floating-promises']],
  ['lib/kv/ping.ts', importing('{ used as it }', './pong.js'), ['no-cycle']],
  ['lib/kv/pong.ts', importing('{ used as it }', './ping.js'), ['no-cycle']],
  ['lib/kv/deep/down.ts', importing('{ it }', '../../api/target.js'), ['no-restricted-imports']],
  ['lib/kv/type.ts', "export type { It } from '../api/target.js';", ['no-restricted-imports']],
  ['lib/kv/entry.ts', importing('{ it }', '../ringdex.js'), ['no-restricted-imports']],
  ['lib/kv/hash.ts', importing('{ createHash as it }', 'node:crypto'), []],
];

let copy;
let diagnostics;

function write(path, source) {
  mkdirSync(dirname(join(copy, path)), { recursive: true });
  writeFileSync(join(copy, path), `${source}\n`);
}

const rulesBrokenBy = (path) => [
  ...new Set(diagnostics.filter(({ filename }) => filename === path).map(({ code }) => /\((.*)\)/.exec(code)[1])),
];

beforeAll(() => {
  copy = mkdtempSync(join(tmpdir(), 'ringdex-lint-'));
  for (const file of ['oxlint.config.mjs', 'package.json', 'tsconfig.json', 'tsconfig.build.json']) {
    copyFileSync(join(root, file), join(copy, file));
  }
  symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'), 'junction');
  const target = 'export const it = 1;\nexport type It = 1;';
  write('lib/ringdex.ts', target);
  for (const layer of LAYERS) {
    write(`lib/${layer}/target.ts`, target);
    for (const other of LAYERS) write(`lib/${layer}/to-${other}.ts`, importing('{ it }', `../${other}/target.js`));

    for (const [index, [source]] of ESCAPES.entries()) write(`lib/${layer}/escape-${index}.ts`, source);
  }
  for (const [path, source] of SAMPLES) write(path, source);
  const command = [
    join(root, 'node_modules/oxlint/bin/oxlint'),
    '-c',
    'oxlint.config.mjs',
    '--type-aware',
    '--format',
    'json',
    'lib',
    'test',
  ];
  const { stdout, stderr, status } = spawnSync(process.execPath, command, { cwd: copy, maxBuffer: 2 ** 26 });
  if (status !== 1) throw new Error(`the linter ended with ${status}: ${stderr}`);
  ({ diagnostics } = JSON.parse(stdout.toString()));
});

afterAll(() => rmSync(copy, { recursive: true, force: true }));

test('every folder of lib has a place in the order', () => {
  const folders = readdirSync(join(root, 'lib'), { withFileTypes: true }).filter((entry) => entry.isDirectory());
  expect(LAYERS).toEqual(expect.arrayContaining(folders.map(({ name }) => name)));
});

test.each(LAYERS)('lib/%s imports only the layers above it', (layer) => {
  const refused = LAYERS.filter((other) => rulesBrokenBy(`lib/${layer}/to-${other}.ts`).length > 0);
  expect(refused).toEqual(LAYERS.slice(LAYERS.indexOf(layer) + 1));
});

test.each(LAYERS)('lib/%s reaches the clock, timers and randomness only if it faces the world', (layer) => {
  const found = ESCAPES.map(([source], index) => [source, rulesBrokenBy(`lib/${layer}/escape-${index}.ts`)]);
  expect(found).toEqual(ESCAPES.map(([source, rule]) => [source, WORLDLY.includes(layer) ? [] : [rule]]));
});

test.each(SAMPLES)('%s is judged rightly', (path, _, rules) => {
  expect(rulesBrokenBy(path)).toEqual(rules);
});
