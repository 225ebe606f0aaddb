// Users' projects, outside the checkout, with the packed package installed.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inject } from 'vitest';
import { repoRoot, run } from '../support/processes.js';

export const manifest = JSON.parse(readFileSync(join(repoRoot, 'package.json'), 'utf8'));
export const tool = (name) => join(repoRoot, 'node_modules', '.bin', name);

/** A new folder in which these packages, and no others, are installed. */
export function folderWith(packages) {
  const folder = mkdtempSync(join(inject('packed').root, 'project-'));
  for (const name of packages) {
    const link = join(folder, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(repoRoot, 'node_modules', name), link);
  }
  return folder;
}

/** It has only the declared dependencies, so that importing any other fails here as it would for a user. */
export function newProject(type = 'commonjs', absent = []) {
  const project = folderWith(Object.keys(manifest.dependencies).filter((name) => !absent.includes(name)));
  const installed = join(project, 'node_modules', 'ringdex');
  mkdirSync(installed);
  execFileSync('tar', ['-xzf', inject('packed').tarball, '-C', installed, '--strip-components=1']);
  writeFileSync(join(project, 'package.json'), JSON.stringify({ type }));
  return project;
}

export function runIn(project, file, code, nodeOptions = []) {
  writeFileSync(join(project, file), code);
  return run(process.execPath, [...nodeOptions, file], { cwd: project });
}
