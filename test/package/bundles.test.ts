// The packed package inside a program that esbuild has bundled, which runs where only classic-level is installed.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, onTestFinished, test } from 'vitest';
import { run } from '../support/processes.js';
import { IMPORTS, REQUIRES, TOUR_PRINTS, tourOf } from './programs.js';
import { folderWith, newProject } from './projects.js';

const project = newProject();

/** Resolves to the bundle's path. */
async function bundle(contents, format, folder) {
  const outfile = join(folder, format === 'esm' ? 'bundle.mjs' : 'bundle.cjs');
  const options = { bundle: true, platform: 'node', external: ['classic-level'], format, outfile };
  const { warnings } = await build({ stdin: { contents, resolveDir: project }, ...options });
  expect(warnings).toEqual([]);
  return outfile;
}

/** Prints how its opening went. It stops the only node, so that LevelDB's lock keeps nobody out, and then stays. */
const OPENER = `
  import('ringdex')
    .then(({ openCluster }) => openCluster({ dir: process.env.DIR, nodes: 1 }))
    .then((cluster) => cluster.stop('n1'))
    .then(() => (process.stdin.resume(), 'opened'), (error) => error.code)
    .then(console.log);`;

async function open(args, dir) {
  const child = spawn(process.execPath, args, { cwd: project, env: { ...process.env, DIR: dir } });
  const exited = once(child, 'exit');
  const kill = () => (child.kill('SIGKILL'), exited);
  onTestFinished(kill);
  const [printed] = await Promise.race([once(child.stdout, 'data'), once(child.stderr, 'data')]);
  return { outcome: String(printed).trim(), kill };
}

describe.each(['esm', 'cjs'])('as %s', (format) => {
  test.each([
    ['imported', IMPORTS],
    ['required', REQUIRES],
  ])('every entry point works when %s', async (_how, header) => {
    const cwd = folderWith(['classic-level']);
    expect(await run(process.execPath, [await bundle(tourOf(header), format, cwd)], { cwd })).toBe(TOUR_PRINTS);
  });

  test('a cluster in memory needs nothing installed', async () => {
    const cwd = folderWith([]);
    const file = await bundle(tourOf(IMPORTS, [{ memory: true }]), format, cwd);
    expect(await run(process.execPath, ['--no-addons', file], { cwd })).toBe('ann ann true\n22 0');
  });

  test('a bundle and an unbundled program lock each other out, until the holder is killed', async () => {
    const folder = folderWith(['classic-level']);
    const [bundled, unbundled, dir] = [[await bundle(OPENER, format, folder)], ['-e', OPENER], join(folder, 'data')];
    for (const [first, second] of [
      [bundled, unbundled],
      [unbundled, bundled],
      [bundled, bundled],
    ]) {
      const holder = await open(first, dir);
      expect([holder.outcome, (await open(second, dir)).outcome]).toEqual(['opened', 'LOCKED']);
      await holder.kill();
    }
  });
});
