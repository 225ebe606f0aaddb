import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { Saver } from '../../lib/metadata/saver.js';
import { failure } from '../support/errors.js';

/** A saver of a list, whose writes end only when the test says how. */
function scene() {
  const live = [];
  const writes = [];
  const saver = new Saver({
    live: () => live,
    draft: () => [...live],
    write: (state) => new Promise((resolve, reject) => writes.push({ state: [...state], resolve, reject })),
  });
  /** Ends the one write that is under way, and returns what it was writing. */
  async function end(error?) {
    await setImmediate();
    expect(writes).toHaveLength(1);
    const { state, resolve, reject } = writes.pop();
    if (error) reject(error);
    else resolve();
    await setImmediate();
    return state;
  }
  return { live, writes, saver, end, add: (item) => saver.commit((state) => state.push(item)) };
}

const FULL = new Error('the disk is full');

describe('commit', () => {
  test('stores a change before it takes effect, and returns what the live change did', async () => {
    const { live, saver, end } = scene();
    const done = saver.commit((state) => (state.push('a'), state));
    await setImmediate();
    expect(live).toEqual([]);
    expect(await end()).toEqual(['a']);
    expect(await done).toBe(live);
    expect(live).toEqual(['a']);
  });

  test('shares one write among those of a turn, and one among those that arrive during a write', async () => {
    const { end, add, writes } = scene();
    const first = [add('a'), add('b')];
    await setImmediate();
    const second = [add('c'), add('d')];
    expect([await end(), await end(), writes]).toEqual([['a', 'b'], ['a', 'b', 'c', 'd'], []]);
    expect(await Promise.all([...first, ...second])).toEqual([1, 2, 3, 4]);
  });

  test('writes nothing for a change that refuses, and goes on with the others', async () => {
    const { saver, end, add, writes } = scene();
    const refuse = () => expect(saver.commit(() => JSON.parse('{'))).rejects.toThrow(SyntaxError);
    await refuse();
    expect(writes).toEqual([]);
    const all = Promise.all([add('a'), refuse(), add('b')]);
    expect(await end()).toEqual(['a', 'b']);
    await all;
  });

  test('overwrites a write that failed, since it may have landed, before it rejects', async () => {
    const { live, end, add } = scene();
    let isRefused = false;
    const refused = failure(add('a'), 'QUORUM_UNMET', /the disk is full/).then(() => (isRefused = true));
    expect([await end(FULL), isRefused]).toEqual([['a'], false]);
    expect(await end()).toEqual([]);
    await refused;
    expect(live).toEqual([]);
  });

  test('leaves the overwriting to the next save if that fails too', async () => {
    const { saver, end, add } = scene();
    const refused = failure(add('a'), 'QUORUM_UNMET');
    await end(FULL);
    await end(FULL);
    await refused;
    const saved = saver.save(saver.revision);
    expect(await end()).toEqual([]);
    await saved;
  });

  test('takes back a stored change that the live state refuses by then', async () => {
    const { live, saver, end } = scene();
    const addIfEmpty = (state) => (state.length === 0 ? state.push('a') : JSON.parse('{'));
    const refused = expect(saver.commit(addIfEmpty)).rejects.toThrow(SyntaxError);
    await setImmediate();
    live.push('observed');
    expect([await end(), await end()]).toEqual([['a'], ['observed']]);
    await refused;
  });

  test('is not refused for the failure of the write before its own', async () => {
    const { live, end, add } = scene();
    const refused = failure(add('a'), 'QUORUM_UNMET');
    await setImmediate();
    const later = add('b');
    expect([await end(FULL), await end(), await end()]).toEqual([['a'], [], ['b']]);
    await Promise.all([refused, later]);
    expect(live).toEqual(['b']);
  });
});

describe('save', () => {
  test('writes nothing for a revision that is saved, and writes again for one that came during a write', async () => {
    const { live, saver, end, writes } = scene();
    const first = saver.save();
    live.push('a');
    const revision = saver.touch();
    const second = saver.save(revision);
    expect([await end(), saver.isSaved(revision)]).toEqual([[], false]);
    expect([await end(), saver.isSaved(revision)]).toEqual([['a'], true]);
    await Promise.all([first, second, saver.save(revision)]);
    expect(writes).toEqual([]);
  });

  test('is not refused for the failure of a write that began before it', async () => {
    const { saver, end } = scene();
    const refused = failure(saver.save(), 'QUORUM_UNMET');
    const later = saver.save(saver.revision);
    await end(FULL);
    await end();
    await Promise.all([refused, later]);
    expect(saver.isSaved(saver.revision)).toBe(true);
  });
});
