import { vi } from 'vitest';
import { LevelStore } from '../../lib/runtime/level-store.js';
import { IndexCache } from '../../lib/vnode/index-cache.js';

/** How many times any store is asked for entries of an index while `use` runs. */
export async function entryReads(index, use) {
  const spy = vi.spyOn(LevelStore.prototype, 'readText');
  try {
    await use();
    return spy.mock.calls.filter(([{ gte }]) => gte.includes(`${index}\0`)).length;
  } finally {
    spy.mockRestore();
  }
}

/** How many times a vnode's entries of an index are read while `use` runs, from a store or from memory. */
export async function vnodeReads(index, use) {
  const spy = vi.spyOn(IndexCache.prototype, 'indexAt');
  try {
    await use();
    return spy.mock.calls.filter(([prefix]) => prefix.endsWith(`${index}\0`)).length;
  } finally {
    spy.mockRestore();
  }
}
