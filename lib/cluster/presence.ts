import { access, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { CONTROL, LOCK_DIR, NODE_METADATA } from '../runtime/layout.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';

/** Refuses a directory in which opening would create a cluster. */
export async function checkHoldsCluster(dir: string, nodeDirs: Readonly<Record<string, string>> = {}): Promise<void> {
  if (!(await holdsCluster(dir, Object.values(nodeDirs)))) throw invalidArgument(`there is no cluster in ${show(dir)}`);
}

/** A cluster that has lost its control file is known by its nodes' files. A lock alone is no cluster. */
async function holdsCluster(dir: string, nodeDirs: readonly string[]): Promise<boolean> {
  const names = await readdir(dir).catch((error: NodeJS.ErrnoException): string[] => {
    if (error.code === 'ENOENT' || error.code === 'ENOTDIR') return [];
    throw new RingdexError('IO_ERROR', `${show(dir)} cannot be read: ${error.message}`, { cause: error });
  });
  if (names.includes(CONTROL)) return true;
  const marks = names.includes(LOCK_DIR) ? [NODE_METADATA, 'CURRENT'] : [NODE_METADATA];
  const paths = names.flatMap((name) => marks.map((mark) => join(dir, name, mark)));
  if (names.includes(LOCK_DIR)) paths.push(...nodeDirs.map((path) => join(path, NODE_METADATA)));
  return (await Promise.allSettled(paths.map((path) => access(path)))).some(({ status }) => status === 'fulfilled');
}
