import { once } from 'node:events';
import { type FileHandle, open } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type * as Addon from 'fs-native-extensions';
import { codeOf } from './files.js';

/**
 * The addon is loaded with this module. Loaded on first use, it could fail for lack of descriptors and be taken for
 * missing. The process would then use the other kind of lock, and the two kinds do not exclude each other.
 */
const addon = loadAddon();

function loadAddon(): typeof Addon | undefined {
  try {
    return createRequire(import.meta.url)('fs-native-extensions') as typeof Addon;
  } catch {
    return undefined;
  }
}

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
export function tryLock(path: string): Promise<Lock | undefined> {
  if (!addon) return tryLockByName(path);
  return holding(path, (file) => Promise.resolve(addon.tryLock(file.fd) ? () => addon.unlock(file.fd) : undefined));
}

/**
 * The same lock for systems that the addon has no build for, such as Alpine Linux. It listens on a local socket name
 * that is made from the file's identity, and that only one listener can have.
 */
export function tryLockByName(path: string): Promise<Lock | undefined> {
  return holding(path, async (file) => {
    const { dev, ino } = await file.stat({ bigint: true });
    const name = `${process.platform === 'win32' ? '\\\\?\\pipe\\' : '\0'}ringdex-${dev}-${ino}`;
    const { createServer } = await import('node:net');
    const server = createServer((socket) => socket.destroy()).unref();
    try {
      await once(server.listen({ path: name, exclusive: true }), 'listening');
      return (): void => void server.close();
    } catch (error) {
      if (codeOf(error) !== 'EADDRINUSE') throw error;
      return undefined;
    }
  });
}

/** Keeps the file open while the lock is held. `take` resolves to what releases the lock, if it got it. */
async function holding(
  path: string,
  take: (file: FileHandle) => Promise<(() => void) | undefined>,
): Promise<Lock | undefined> {
  const file = await open(path, 'a+');
  let unlock: (() => void) | undefined;
  try {
    unlock = await take(file);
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
