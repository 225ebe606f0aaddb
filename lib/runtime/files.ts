// File operations that survive a power cut, and what their errors mean.
import { type FileHandle, mkdir, open, readFile, rename } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import { messageOf, RingdexError } from '../util/errors.js';
import { NEXT } from './layout.js';
import { StoreError } from './store.js';

/** The system's name for an error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Resolves to undefined if the file or its directory is not there. */
export function ifPresent<Result>(work: Promise<Result>): Promise<Result | undefined> {
  return work.catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT' && codeOf(error) !== 'ENOTDIR') throw error;
    return undefined;
  });
}

/** Throws an error from reading a store's files. A file that is missing or unreadable means that the store is damaged. */
export function throwAsDamage(cause: unknown): never {
  const { code, path = 'a file' } = cause as NodeJS.ErrnoException;
  if (code === 'ENOENT') throw new StoreError('damaged', `${basename(path)} is missing`, cause);
  if (code === 'EISDIR' || code === 'EIO') throw new StoreError('damaged', messageOf(cause), cause);
  return throwAsFailure(cause);
}

/** Throws a system error as a `StoreError` that may be temporary. Any other error is thrown as it is. */
export function throwAsFailure(cause: unknown): never {
  throw cause instanceof StoreError || codeOf(cause) === undefined
    ? cause
    : new StoreError('failed', messageOf(cause), cause);
}

/** The error codes that mean a wrong path, rather than a disk or a process that is in trouble. */
const BAD_PATHS = ['ENOTDIR', 'EEXIST', 'ENOENT', 'ENAMETOOLONG', 'ELOOP', 'ERR_INVALID_ARG_VALUE'];

/** The error for a directory that a caller named and that cannot be used. */
export function unusablePath(subject: string, cause: unknown): unknown {
  if (cause instanceof RingdexError || !(cause instanceof StoreError || codeOf(cause))) return cause;
  const code = BAD_PATHS.includes(codeOf(cause) ?? '') ? 'INVALID_ARGUMENT' : 'IO_ERROR';
  return new RingdexError(code, `${subject} cannot be used: ${messageOf(cause)}`, { cause });
}

/** Reads `length` bytes, or as many as the file has, into the start of `buffer`. */
export async function readRange(
  file: FileHandle,
  offset: number,
  length: number,
  buffer: Buffer = Buffer.allocUnsafe(length),
): Promise<Buffer> {
  let filled = 0;
  while (filled < length) {
    const { bytesRead } = await file.read(buffer, filled, length - filled, offset + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return buffer.subarray(0, filled);
}

async function sync(path: string, flags: string, bytes?: Uint8Array): Promise<void> {
  const file = await open(path, flags);
  try {
    if (bytes) await file.writeFile(bytes);
    await file.sync();
  } finally {
    await file.close();
  }
}

export function syncFile(path: string): Promise<void> {
  return sync(path, 'r+');
}

/** Writes a file and syncs it, but not its entry in the directory. */
export function writeSynced(path: string, bytes: Uint8Array): Promise<void> {
  return sync(path, 'w', bytes);
}

/** Makes the directory's entries durable. Windows cannot open a directory, and commits its entries by itself. */
export async function syncDirectory(path: string): Promise<void> {
  if (process.platform !== 'win32') await sync(path, 'r');
}

/** Renames a file or a directory within its parent, durably. */
export async function renameSynced(from: string, to: string): Promise<void> {
  await rename(from, to);
  await syncDirectory(dirname(to));
}

/** Creates a directory and its missing parents, durably. */
export async function makeDirectory(path: string): Promise<void> {
  const first = await mkdir(resolve(path), { recursive: true });
  if (first === undefined) return;
  // Each new directory is an entry in its parent. The root is its own parent.
  for (let made = resolve(path); made.length >= first.length && made !== dirname(made); made = dirname(made)) {
    await syncDirectory(dirname(made));
  }
}

/** Replaces a file atomically and durably. */
export async function replaceFile(path: string, bytes: Uint8Array): Promise<void> {
  await writeSynced(path + NEXT, bytes);
  await renameSynced(path + NEXT, path);
}

/** Returns undefined if the file is missing or unreadable. It throws if the process lacks descriptors or memory. */
export function readIfReadable(path: string): Promise<Buffer | undefined> {
  return readFile(path).catch((error: unknown) => {
    if (['EMFILE', 'ENFILE', 'ENOMEM'].includes(codeOf(error) ?? '')) throw error;
    return undefined;
  });
}
