import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { transformSync } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { limits } from '../lib/util/limits.js';
import { repoRoot, run } from './support/processes.js';

const FENCED = /^```(\w*)\n(.*?)^```$/gms;

const read = (page) => readFileSync(join(repoRoot, page), 'utf8');
const prose = (page) => read(page).replaceAll(FENCED, '');
const captures = (text, pattern) => Array.from(text.matchAll(pattern), (match) => match[1]);
const markdownIn = (dir, { recursive = false } = {}) =>
  readdirSync(join(repoRoot, dir), { recursive, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(dir, name));

const pages = [...markdownIn('.'), ...markdownIn('docs', { recursive: true })];

/** Each is named for its page and line, so that a compiler error says where to look. */
function programsOf(page) {
  const text = read(page);
  return [...text.matchAll(FENCED)]
    .filter(([, language, code]) => language === 'ts' && /from 'ringdex(\/\w+)?'/.test(code))
    .map(({ 2: code, index }) => ({
      name: `${page.replaceAll(/\W/g, '-')}-line-${text.slice(0, index).split('\n').length}`,
      code,
    }));
}

function anchorsOf(page) {
  return captures(prose(page), /^#+ (.+)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );
}

describe('programs', () => {
  const programs = pages.flatMap(programsOf);
  let scratch;

  // Inside a copy of the package, 'ringdex' resolves through its real exports, for the compiler and for Node.
  beforeAll(async () => {
    scratch = mkdtempSync(join(tmpdir(), 'ringdex-docs-'));
    for (const path of ['lib', 'package.json', 'tsconfig.build.json']) {
      cpSync(join(repoRoot, path), join(scratch, path), { recursive: true });
    }
    symlinkSync(join(repoRoot, 'node_modules'), join(scratch, 'node_modules'), 'junction');
    for (const { name, code } of programs) writeFileSync(join(scratch, 'lib', `${name}.ts`), code);
    await run(join(repoRoot, 'node_modules/.bin/tsc'), ['-p', 'tsconfig.build.json'], { cwd: scratch });
  });

  afterAll(() => rmSync(scratch, { recursive: true, force: true }));

  test('the README has one', () => {
    expect(programsOf('README.md')).not.toEqual([]);
  });

  test.concurrent.each(programs)('$name prints what its comments say, and exits', async ({ name, code }) => {
    const cwd = join(scratch, name);
    mkdirSync(cwd);
    const printed = await run(process.execPath, [join(scratch, 'dist', `${name}.js`)], { cwd });
    expect(printed).toBe(captures(code, /\/\/ => (.*)$/gm).join('\n'));
  });
});

/** Whether the oldest Node that ringdex supports could parse this code as it is, once its types are removed. */
function suitsOldestNode(code) {
  const compiled = (target) => transformSync(code, { loader: 'ts', target }).code;
  try {
    return compiled('node20.19') === compiled('esnext');
  } catch {
    // A fragment, such as a signature, is not a program.
    return true;
  }
}

describe('syntax that Node 20.19 lacks', () => {
  const saysWhatItNeeds = (code) => /^\/\/ .*(npx tsx|[Nn]eeds Node \d+)/m.test(code);
  const wouldFail = (code) => !suitsOldestNode(code) && !saysWhatItNeeds(code);

  test('is noticed, unless a comment says what the program needs', () => {
    const program = 'await using cluster = await open();';
    expect([program, `// This needs Node 24.\n${program}`, 'const a: number = await b;'].map(wouldFail)).toEqual([
      true,
      false,
      false,
    ]);
  });

  test.each(pages)('is not in the code of %s', (page) => {
    const blocks = [...read(page).matchAll(FENCED)].filter(([, language]) => /^[cm]?[jt]s$/.test(language));
    expect(blocks.map((block) => block[2]).filter(wouldFail)).toEqual([]);
  });

  test('is not in the examples', () => {
    const names = readdirSync(join(repoRoot, 'examples'), { recursive: true, encoding: 'utf8' });
    expect(names.filter((name) => /\.[jt]s$/.test(name) && wouldFail(read(join('examples', name))))).toEqual([]);
  });
});

test.each(pages)('the relative links of %s lead to a file and a heading', (page) => {
  const isBroken = (link) => {
    const [path, anchor] = link.split('#');
    const target = path === '' ? page : join(dirname(page), path);
    if (!existsSync(join(repoRoot, target))) return true;
    return anchor !== undefined && target.endsWith('.md') && !anchorsOf(target).includes(anchor);
  };
  expect(captures(prose(page), /\]\((?![a-z]+:)([^)\s]+)\)/g).filter(isBroken)).toEqual([]);
});

test('the table of limits equals the code', () => {
  const units = { KiB: 2 ** 10, MiB: 2 ** 20 };
  const rows = Array.from(
    read('docs/reference/limits.md').matchAll(/^\| `(\w+)` +\| +([\d,]+)(?: (KiB|MiB))? +\|/gm),
    ([, name, count, unit]) => [name, Number(count.replaceAll(',', '')) * (units[unit] ?? 1)],
  );
  expect(Object.fromEntries(rows)).toEqual(limits);
});
