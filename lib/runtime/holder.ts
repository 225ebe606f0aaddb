// Who has a directory open: for the message that another opener gets, for `attach`, and for an open that meets a close.
import { readFile, rm, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { RingdexError } from '../util/errors.js';
import { codeOf } from './files.js';
import { HOLDER, SHARE_DIR } from './layout.js';

export interface Holder {
  readonly pid: number;
  readonly host: string;
  /** Whether it was opened with `share`. */
  readonly isShared: boolean;
  /** Where it listens, once it does. */
  readonly address?: string | undefined;
}

export function writeHolder(dir: string, sharing: Pick<Holder, 'isShared' | 'address'>): Promise<void> {
  return writeFile(
    join(dir, HOLDER),
    JSON.stringify({ pid: process.pid, host: hostname(), ...sharing } satisfies Holder),
  );
}

/** Undefined if there is no such file, or it is being written. A process that was killed leaves its file behind. */
export async function readHolder(dir: string): Promise<Holder | undefined> {
  try {
    return JSON.parse(await readFile(join(dir, HOLDER), 'utf8')) as Holder;
  } catch {
    return undefined;
  }
}

/** Removes what a holder has left. Call it with the lock. */
export async function clearHolder(dir: string): Promise<void> {
  for (const name of [HOLDER, SHARE_DIR]) await rm(join(dir, name), { recursive: true, force: true });
}

/** False only if the holder is known to have ended. */
export function mayBeRunning({ pid, host }: Holder): boolean {
  try {
    return host !== hostname() || process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== 'ESRCH';
  }
}

export function lockedError(dir: string, holder: Holder | undefined): RingdexError {
  const where = holder?.host === hostname() ? '' : ` on ${holder?.host}`;
  const who = !holder
    ? 'this process or another'
    : holder.pid === process.pid && !where
      ? `this process (${holder.pid})`
      : `process ${holder.pid}${where}`;
  const advice = holder?.isShared
    ? "it was opened with share: true, so reach it with attach from 'ringdex/client'"
    : 'close it there first, or open it there with share: true, so that other processes can attach';
  return new RingdexError('LOCKED', `${dir} is already open, in ${who}: ${advice}`);
}

/** A hot reload loads this module anew, so the closes that are under way are listed where each copy finds them. */
const CLOSING = Symbol.for('ringdex.closing');

function closing(): Map<string, Promise<void>> {
  return ((globalThis as { [CLOSING]?: Map<string, Promise<void>> })[CLOSING] ??= new Map());
}

/** `path` is canonical. */
export function noteClosing(path: string, closed: Promise<unknown>): void {
  const forget = (): void => void closing().delete(path);
  closing().set(path, closed.then(forget, forget));
}

export async function awaitClosing(path: string): Promise<void> {
  await closing().get(path);
}
