import { mkdirSync, rmdirSync } from 'node:fs';
import { vi } from 'vitest';

/** Keeps a file from being replaced, by a directory where its next version goes. A save may be using that name. */
export const block = (path) => vi.waitFor(() => mkdirSync(`${path}.next`), { timeout: 30_000, interval: 5 });

export const unblock = (path) => rmdirSync(`${path}.next`);
