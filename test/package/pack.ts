// Builds and packs a copy of the sources, once for all the tests in this folder.
import { cpSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { repoRoot, run } from '../support/processes.js';

const SOURCES = ['package.json', 'tsconfig.build.json', 'build', 'lib', 'docs', 'README.md', 'CHANGELOG.md', 'LICENSE'];

export default async function pack(project) {
  const root = mkdtempSync(join(tmpdir(), 'ringdex-package-'));
  const remove = () => rmSync(root, { recursive: true, force: true });
  try {
    const source = join(root, 'source');
    for (const path of SOURCES) cpSync(join(repoRoot, path), join(source, path), { recursive: true });
    symlinkSync(join(repoRoot, 'node_modules'), join(source, 'node_modules'));
    // Packing runs the prepare script, which is also what builds an install from git.
    const args = ['pack', '--json', '--foreground-scripts=false', '--offline', '--pack-destination', root];
    const [{ filename, files }] = JSON.parse(await run('npm', args, { cwd: source }));
    project.provide('packed', { root, tarball: join(root, filename), packedPaths: files.map(({ path }) => path) });
  } catch (error) {
    remove();
    throw error;
  }
  return remove;
}
