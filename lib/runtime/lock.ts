// The exclusive lock of a file. Processes with and without the addon must exclude each other, because a bundled program
// lacks it where the `ringdex` command has it. So each takes every kind of lock that the other might be relying on.
import { constants } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { codeOf } from './files.js';
import { loadLockAddon, type LockAddon } from './lock-addon.js';
import { takeNames, takeNamesIfAllowed, type Unlock } from './lock-names.js';

/** These systems have no socket names outside the file system, but `open` can take the very lock that the addon takes. */
const LOCKS_ON_OPEN = ['darwin', 'freebsd', 'netbsd', 'openbsd'].includes(process.platform);
/** The flag has this value on all of them. Node passes it on, but has no name for it. */
const O_EXLOCK = 0x20;

export interface Lock {
  release(): Promise<void>;
}

/**
 * Takes the exclusive lock of a file, which it creates if need be. Resolves to undefined if another holds the lock,
 * in this process or any other. The system releases it when the process ends, however it ends.
 *
 * LevelDB's own lock will not do. That is a POSIX record lock, which a process loses as soon as it closes any
 * descriptor of the file, as it does by copying the directory. This lock belongs to one descriptor.
 */
export async function tryLock(path: string): Promise<Lock | undefined> {
  const addon = loadLockAddon();
  if (addon) return holding(path, (file) => takeWithAddon(addon, file));
  return LOCKS_ON_OPEN ? tryLockOnOpen(path) : tryLockByName(path);
}

/** The lock of a process without the addon, on Linux and Windows. */
export async function tryLockByName(path: string): Promise<Lock | undefined> {
  return holding(path, takeNames);
}

/** The lock of a process without the addon, on macOS and the BSDs. Closing the file releases it. */
async function tryLockOnOpen(path: string): Promise<Lock | undefined> {
  try {
    const file = await open(path, constants.O_RDWR | constants.O_CREAT | constants.O_NONBLOCK | O_EXLOCK);
    return { release: (): Promise<void> => file.close() };
  } catch (error) {
    if (codeOf(error) !== 'EAGAIN') throw error;
    return undefined;
  }
}

async function takeWithAddon(addon: LockAddon, file: FileHandle): Promise<Unlock | undefined> {
  if (!addon.tryLock(file.fd)) return undefined;
  if (LOCKS_ON_OPEN) return () => addon.unlock(file.fd);
  let freeNames: Unlock | undefined;
  try {
    freeNames = await takeNamesIfAllowed(file);
  } finally {
    if (!freeNames) addon.unlock(file.fd);
  }
  if (!freeNames) return undefined;
  return () => {
    freeNames();
    addon.unlock(file.fd);
  };
}

/** Keeps the file open while the lock is held. `take` resolves to what releases the lock, if it got it. */
async function holding(
  path: string,
  take: (file: FileHandle) => Promise<Unlock | undefined>,
): Promise<Lock | undefined> {
  const file = await open(path, 'a+');
  let unlock: Unlock | undefined;
  try {
    unlock = await take(file);
    // The last holder may have removed the file meanwhile. A lock on that one would keep nobody out.
    if (unlock && (await file.stat()).nlink === 0) {
      unlock();
      unlock = undefined;
    }
  } finally {
    if (!unlock) await file.close();
  }
  if (!unlock) return;
  return {
    async release(): Promise<void> {
      // A child process that is being started shares the descriptor for a moment, so closing it is not enough.
      unlock?.();
      unlock = undefined;
      await file.close();
    },
  };
}
