import { vi } from 'vitest';
import { LevelStore } from '../../lib/runtime/level-store.js';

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
