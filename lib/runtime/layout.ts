// The names of a cluster's files, and how its directories may lie. docs/internals/format.md describes each file.
import { realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';

export const CONTROL = 'ringdex.control';
export const LOCK_DIR = 'ringdex.lock';
/** Format 1 locked the same file through LevelDB, so an old release and a new one exclude each other. */
export const LOCK = join(LOCK_DIR, 'LOCK');
/** Says which process has the directory open. Only the lock proves that one has. */
export const HOLDER = join(LOCK_DIR, 'holder.json');
/** A directory that only its owner may enter, with the socket of a shared cluster. */
export const SHARE_DIR = join(LOCK_DIR, 'share');
export const NODE_METADATA = 'ringdex.metadata';
export const NODE_LOCK = 'ringdex.node-lock';
/** This prefix and a node's name make the name of an empty file, which says who owns a directory in `nodeDirs`. */
export const OWNER = 'ringdex.owner-';
export const BLOOM_FILE = 'ringdex.filter';
/** A file is replaced by writing one with this suffix beside it, and renaming that. */
export const NEXT = '.next';

/** What a file manager or a mount point leaves in a directory that is otherwise empty. */
const HARMLESS = new Set(['.DS_Store', '.gitkeep', '.gitignore', 'Thumbs.db', 'lost+found']);

export function isHarmless(name: string): boolean {
  return HARMLESS.has(name);
}

/** Whether LevelDB or ringdex writes a file of this name in a node's directory. */
export function isStoreFile(name: string): boolean {
  const isLevelDbFile = /^(CURRENT|LOCK|LOG(\.old)?|MANIFEST-\d+|\d+\.(ldb|log|dbtmp))$/.test(name);
  return isLevelDbFile || isMark(name) || /^ringdex\.(filter|tables|metadata\.next)$/.test(name);
}

/**
 * Whether a file proves that its directory was meant for a node's store. The other store files do not: any program may
 * use LevelDB's names, and an open store goes on creating files under a mount point whose disk has gone.
 */
export function isMark(name: string): boolean {
  return /^ringdex\.(metadata|node-lock|sums|owner-.+)$/.test(name);
}

export function keptName(node: string, label: string): string {
  return `ringdex.kept-${node}-${label}`;
}

/** Whether `path` is `parent`, or lies under it. */
export function isWithin(path: string, parent: string): boolean {
  const steps = relative(parent, path);
  return steps.split(sep)[0] !== '..' && !isAbsolute(steps);
}

/** An absolute path with its links followed, as far as it exists. */
export async function canonical(given: string): Promise<string> {
  const path = resolve(given);
  return realpath(path).catch(async () =>
    path === dirname(path) ? path : join(await canonical(dirname(path)), basename(path)),
  );
}
