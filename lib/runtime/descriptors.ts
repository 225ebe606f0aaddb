import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { codeOf } from './files.js';

/** Node reads several of a package's files at once. */
const NEEDED_TO_LOAD = 12;

/**
 * Throws the system's error unless the process has the file descriptors to load a package. A load that runs out of
 * them looks like a missing package, and Node remembers the failure, so that no retry would work.
 */
export function checkRoomToLoad(): void {
  const opened: number[] = [];
  try {
    while (opened.length < NEEDED_TO_LOAD) opened.push(openSync(devNull, 'r'));
  } catch (error) {
    if (codeOf(error) === 'EMFILE' || codeOf(error) === 'ENFILE') throw error;
  } finally {
    for (const descriptor of opened) closeSync(descriptor);
  }
}
