// A lock that needs no addon, for Linux and Windows. It listens on local socket names that are made from a file's
// identity. Only one listener can have a name, and the system frees it when the process ends.
import { once } from 'node:events';
import type { FileHandle } from 'node:fs/promises';
import { setTimeout } from 'node:timers/promises';
import { codeOf } from './files.js';

export type Unlock = () => void;

/** The size of a socket's address on Linux. */
const ADDRESS_BYTES = 108;
/** A sandbox that allows no local sockets refuses them with one of these. */
const FORBIDDEN = new Set(['EACCES', 'EPERM', 'EAFNOSUPPORT', 'ERR_ACCESS_DENIED']);
const RETRY_DELAYS_MS = [1, 10, 50];

/** Resolves to undefined if another holds the file's names. */
export async function takeNames(file: FileHandle): Promise<Unlock | undefined> {
  const taken: Unlock[] = [];
  const unlock = (): void => taken.forEach((free) => free());
  try {
    for (const name of await namesOf(file)) taken.push(await listenOn(name));
    return unlock;
  } catch (error) {
    unlock();
    if (codeOf(error) !== 'EADDRINUSE') throw error;
    return undefined;
  }
}

/** `takeNames` for a process that has the addon's lock already, and so can do without names where none can be had. */
export async function takeNamesIfAllowed(file: FileHandle): Promise<Unlock | undefined> {
  // Some network drives number all their files 0, so all would have the same name.
  if ((await file.stat()).ino === 0) return () => {};
  try {
    let unlock = await takeNames(file);
    // A child process that is being started shares its parent's sockets for a moment, so a name can outlast its holder.
    for (const ms of RETRY_DELAYS_MS) unlock ??= await setTimeout(ms).then(() => takeNames(file));
    return unlock;
  } catch (error) {
    if (!FORBIDDEN.has(codeOf(error) ?? '')) throw error;
    return () => {};
  }
}

async function namesOf(file: FileHandle): Promise<string[]> {
  const { dev, ino } = await file.stat({ bigint: true });
  const name = `ringdex-${dev}-${ino}`;
  if (process.platform === 'win32') return [`\\\\?\\pipe\\${name}`];
  // Release 0.1.0 takes the short name only. Some versions of Node pad a short name with zeros and others do not, so
  // only a name that fills the address is the same to all of them.
  return [`\0${name}`, `\0${name}`.padEnd(ADDRESS_BYTES, '.')];
}

async function listenOn(name: string): Promise<Unlock> {
  const { createServer } = await import('node:net');
  const server = createServer((socket) => socket.destroy()).unref();
  await once(server.listen({ path: name, exclusive: true }), 'listening');
  return () => void server.close();
}
