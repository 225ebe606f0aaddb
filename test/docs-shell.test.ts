// Runs each page's `sh` blocks in order, in an empty directory. A `text` block right after one is what it must print,
// to standard output and error together, where `...` stands for any text within a line.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { commandArgs, repoRoot } from './support/processes.js';

/** The blocks that cannot run here, each by a part of its text. */
const SKIPPED = {
  'npm ci': 'It installs from the network, in a clone.',
  'test/fixtures/write-cluster.ts': "It rewrites the repository's fixtures.",
  RINGDEX_RIAK: 'It needs a real Riak.',
};

/** Commands that need a change to end soon and well. */
const CHANGED = {
  'sim --runs 100': 'sim --runs 1',
  '--report run.html': '--report run.html --no-shrink || test $? = 1',
  'changes?live=true&values=true': 'changes?live=true&values=true&limit=1',
};

/** What a page takes for granted. */
const BEFORE = {
  'docs/reference/server.md': `ringdex serve --memory --control &
    curl -X PUT localhost:8098/buckets/users/keys/ann --retry 30 --retry-delay 1 --retry-connrefused --json '{"age":31}'`,
};

/** Shown output that the page's own commands do not bring about, and the part of it that they do. */
const PRINTED = {
  '"key":"bob","deleted":true': '{"key":"ann","deleted":false,"cursor":"...","value":{"age":31}}\n',
};

const BLOCK = /^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?/gms;
const END_OF_BLOCK = '\x1e';

const markdownIn = (dir, recursive) =>
  readdirSync(join(repoRoot, dir), { recursive, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(dir, name));
const allPages = [...markdownIn('.', false), ...markdownIn('docs', true)].map((page) => ({
  page,
  blocks: Array.from(readFileSync(join(repoRoot, page), 'utf8').matchAll(BLOCK), ([, code, shown]) => ({
    code,
    shown,
  })),
}));
const partIn = (text, table) => Object.keys(table).find((part) => text?.includes(part));
const pages = allPages
  .map(({ page, blocks }) => ({ page, blocks: blocks.filter(({ code }) => !partIn(code, SKIPPED)) }))
  .filter(({ blocks }) => blocks.length > 0);

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

let bundle;

/** Puts the command where an install would. Its server listens on the test's own port, never on the default. */
function install(dir, port) {
  const bin = join(dir, 'node_modules', '.bin');
  const command = `exec '${process.execPath}' '${(bundle ??= commandArgs()[0])}' "$@"`;
  const scripts = {
    ringdex: `if [ "$1" = serve ]; then ${command} --http-port ${port} --pb-port 0 >/dev/null; fi\n${command}`,
    npx: 'test "$1" = ringdex && exec "$@"',
  };
  mkdirSync(bin, { recursive: true });
  for (const [name, text] of Object.entries(scripts))
    writeFileSync(join(bin, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  // An HTTP error must fail the example, and a proxy has no part in it.
  writeFileSync(join(bin, '.curlrc'), 'silent\nfail\nnoproxy = "*"\n');
  return { ...process.env, PATH: bin + delimiter + process.env.PATH, CURL_HOME: bin };
}

function scriptOf(page, blocks, port) {
  const codes = [BEFORE[page] ?? '', ...blocks.map(({ code }) => code)];
  let script = codes.map((code) => `${code}\nprintf '${END_OF_BLOCK}'\n`).join('');
  for (const [part, changed] of Object.entries(CHANGED)) script = script.replaceAll(part, () => changed);
  const start = `exec 2>&1; set -e -o pipefail; trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n`;
  return start + script.replaceAll(/(localhost|127\.0\.0\.1):8098/g, `127.0.0.1:${port}`);
}

function patternOf(shown) {
  const parts = shown.split('...').map((part) => part.replaceAll(/[$()*+.?[\\\]^{|}]/g, '\\$&'));
  return new RegExp(`^${parts.join('.*')}$`);
}

test.skipIf(process.platform === 'win32').concurrent.for(pages)(
  'the shell examples of $page succeed, and print what it shows',
  async ({ page, blocks }, { onTestFinished }) => {
    const cwd = mkdtempSync(join(tmpdir(), 'ringdex-shell-'));
    const port = await freePort();
    const env = install(cwd, port);
    const shell = spawn('bash', ['-c', scriptOf(page, blocks, port)], {
      cwd,
      env,
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    onTestFinished(() => {
      shell.kill();
      rmSync(cwd, { recursive: true, force: true });
    });
    let printed = '';
    shell.stdout.setEncoding('utf8').on('data', (text) => (printed += text));
    const [status] = await once(shell, 'close');
    expect(status, printed).toBe(0);
    const outputs = printed.split(END_OF_BLOCK).slice(1);
    for (const [at, { code, shown }] of blocks.entries()) {
      if (shown) expect(outputs[at], code).toMatch(patternOf(PRINTED[partIn(shown, PRINTED)] ?? shown));
      // A comment that is JSON, at the end of a command, is its output too.
      for (const [, json] of code.matchAll(/ # (\{.*\})$/gm)) expect(outputs[at], code).toContain(json);
    }
  },
);

test('every exception still applies to some page', () => {
  const text = allPages.flatMap(({ blocks }) => blocks.flatMap(Object.values)).join('\n');
  expect(Object.keys({ ...SKIPPED, ...CHANGED, ...PRINTED }).filter((part) => !text.includes(part))).toEqual([]);
});
