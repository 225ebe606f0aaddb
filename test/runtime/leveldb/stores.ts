// Real LevelDB stores, written with no code of ours.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { ClassicLevel } from 'classic-level';
import { onTestFinished } from 'vitest';
import { Manifest } from '../../../lib/runtime/leveldb/manifest.js';
import { tempDir } from '../../support/clusters.js';

/** Bytes that do not compress, and are the same for the same name. */
export const noise = (name, length) => createHash('shake256', { outputLength: length }).update(name).digest();

export async function openLevel(options = {}, dir = tempDir()) {
  const level = new ClassicLevel(dir, { valueEncoding: 'buffer', ...options });
  await level.open();
  onTestFinished(() => level.close());
  return { dir, level };
}

/** Writes some pairs as one new table. Compacting a range that holds no key only empties the write buffer. */
export async function addTable(level, pairs) {
  await level.batch(pairs.map(([key, value]) => ({ type: 'put', key, value })));
  await level.compactRange('\0', '\0');
}

export const filesIn = (dir, pattern) =>
  readdirSync(dir)
    .filter((name) => pattern.test(name))
    .sort();

export async function manifestOf(dir) {
  const manifest = new Manifest(dir);
  await manifest.refresh();
  return manifest;
}

export function flipBit(path, at = 10) {
  const bytes = readFileSync(path);
  bytes[at] ^= 1;
  writeFileSync(path, bytes);
}
