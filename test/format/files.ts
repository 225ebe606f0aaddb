import { cpSync, lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { tempDir } from '../support/clusters.js';

export function copyOf(dir) {
  const copy = tempDir();
  // A shared cluster's directory holds a socket, which cannot be copied.
  cpSync(dir, copy, { recursive: true, filter: (path) => !lstatSync(path).isSocket() });
  return copy;
}

/** Every path under a directory, with its content. */
export function contentsOf(dir) {
  const read = (path) => (statSync(path).isFile() ? readFileSync(path, 'base64') : null);
  const names = readdirSync(dir, { recursive: true, encoding: 'utf8' });
  return Object.fromEntries(names.map((name) => [name, read(join(dir, name))]));
}

/** Uses a store through bare LevelDB. Keys and values are bytes. */
export async function withLevel(path, use, options = {}) {
  const level = new ClassicLevel(path, { keyEncoding: 'buffer', valueEncoding: 'buffer', ...options });
  await level.open();
  try {
    return await use(level);
  } finally {
    await level.close();
  }
}

/** What bare LevelDB finds in a copy of a store, one character per byte. */
export async function pairsIn(path) {
  const pairs = await withLevel(copyOf(path), (level) => level.iterator().all());
  return pairs.map((pair) => pair.map((bytes) => bytes.toString('latin1')));
}
