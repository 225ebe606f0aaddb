// Builds a directory beside its place, and renames it there only once it is complete and synced.
import { chmod, mkdir, readdir, rename, rm, rmdir, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { codeOf, ifPresent, makeDirectory, syncDirectory, syncFile, unusablePath } from '../runtime/files.js';
import { canonical } from '../runtime/layout.js';
import { tryLock } from '../runtime/lock.js';
import { invalidArgument, RingdexError } from '../util/errors.js';
import { abortError } from '../util/signal.js';

/** `dir` must be new or empty. If `build` fails, or the process is killed, `dir` stays as it was. */
export async function buildBeside<Result>(
  dir: string,
  signal: AbortSignal | undefined,
  build: (path: string) => Promise<Result>,
): Promise<Result> {
  const path = await canonical(dir);
  const staging = join(dirname(path), `.${basename(path)}.ringdex-restore`);
  const built = join(staging, 'cluster');
  try {
    await checkEmpty(path);
    if (path === (await canonical('.')))
      throw invalidArgument('the working directory cannot be replaced: run the restore from its parent');
    const mode = await modeToKeep(path);
    await makeDirectory(staging);
    const lock = await tryLock(join(staging, 'LOCK'));
    if (!lock) throw new RingdexError('LOCKED', `another restore is being written to ${dir}`);
    try {
      // A restore that was killed may have left its files here.
      await rm(built, { recursive: true, force: true });
      await mkdir(built);
      if (mode !== undefined) await chmod(built, mode);
      const result = await build(built);
      await syncTree(built);
      if (signal?.aborted) throw abortError(signal);
      await checkEmpty(path);
      // Windows does not rename over an empty directory.
      if (process.platform === 'win32') await ifPresent(rmdir(path));
      await rename(built, path);
      await syncDirectory(dirname(path));
      return result;
    } finally {
      // The next restore to the same place removes whatever cannot be removed now.
      await discard(staging, built).catch(() => {});
      await lock.release();
    }
  } catch (cause) {
    throw unusablePath(`the directory ${dir}`, cause);
  }
}

/** The lock goes last, because another restore may begin here as soon as it has gone. */
async function discard(staging: string, built: string): Promise<void> {
  await rm(built, { recursive: true, force: true });
  await rm(join(staging, 'LOCK'));
  await rmdir(staging);
}

async function checkEmpty(path: string): Promise<void> {
  const [first] = await readdir(path).catch((error: unknown) =>
    codeOf(error) === 'ENOENT' ? [] : Promise.reject(error),
  );
  if (first === undefined) return;
  throw invalidArgument(`the directory ${path} is in use, and holds ${first}: restore into one that is new or empty`);
}

/** The permissions of the empty directory that will be replaced, or undefined if there is none. */
async function modeToKeep(path: string): Promise<number | undefined> {
  const found = await ifPresent(stat(path));
  if (found && found.dev !== (await stat(dirname(path))).dev)
    throw invalidArgument(`the directory ${path} is a mount point, which cannot be replaced: name one inside it`);
  return found?.mode;
}

async function syncTree(dir: string): Promise<void> {
  for (const entry of await readdir(dir, { withFileTypes: true })) {
    await (entry.isDirectory() ? syncTree : syncFile)(join(dir, entry.name));
  }
  await syncDirectory(dir);
}
