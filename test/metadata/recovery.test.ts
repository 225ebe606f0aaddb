import { describe, expect, test } from 'vitest';
import { encodeState } from '../../lib/metadata/format.js';
import { descendsFrom, latestVersionIn, Lineage } from '../../lib/metadata/lineage.js';
import { recoverMetadata } from '../../lib/metadata/recovery.js';
import { initialState } from '../../lib/metadata/store.js';

const NODES = ['n1', 'n2', 'n3'];
const created = (clusterId) =>
  initialState(clusterId, { nodes: NODES, owners: [...'12312312'].map((n) => `n${n}`), nVal: 3 });

/** The metadata after one more opening, which saved so many times. */
function after(state, opening, saves = 1) {
  const lineage = new Lineage(state, { id: opening, time: 0 });
  return { ...state, ...Array.from({ length: saves }, () => lineage.next()).at(-1) };
}

const OLD = after(created('ours'), 'a', 2);
const NEW = after(OLD, 'b', 2);
const DIVERGED = after(OLD, 'c', 9);
const FOREIGN = after(created('theirs'), 'd', 50);
const JUNK = Buffer.from('junk');
const NEWER_FORMAT = Buffer.from('ringdex 3 123\n{}\n');

const copiesOf = (held) =>
  Object.entries(held).map(([place, content]) => ({
    node: place === 'control' ? undefined : place,
    bytes: content instanceof Uint8Array ? content : encodeState(content),
  }));

describe('recoverMetadata', () => {
  test.each([
    ['all agree', { control: NEW, n1: NEW, n2: NEW }, NEW, undefined],
    ['only the control file has the last save', { control: NEW, n1: OLD, n2: OLD, n3: OLD }, NEW, undefined],
    ['only one node has the last save', { control: OLD, n1: OLD, n2: NEW, n3: OLD }, NEW, 'outdated'],
    ['there is no control file', { n1: OLD, n2: NEW }, NEW, 'missing'],
    ['only one copy is intact', { control: JUNK, n1: JUNK, n2: OLD }, OLD, 'damaged'],
    ['one node has diverged', { control: NEW, n1: NEW, n2: DIVERGED }, NEW, undefined],
    ['a diverged node ties with the control file', { control: NEW, n1: DIVERGED }, NEW, undefined],
    ['the control file has diverged', { control: DIVERGED, n1: NEW, n2: NEW }, NEW, 'outdated'],
    ['one node is foreign', { control: OLD, n1: FOREIGN }, OLD, undefined],
    ['the control file is foreign', { control: FOREIGN, n1: OLD, n2: OLD }, OLD, 'outdated'],
    ["a directory that is no member's has a later copy", { control: OLD, 'n1-copy': NEW }, OLD, undefined],
    ['one node claims a newer format', { control: NEW, n1: NEWER_FORMAT }, NEW, undefined],
  ])('when %s, in either order', (_name, held, state, controlFile) => {
    expect(recoverMetadata(copiesOf(held))).toEqual({ state, controlFile, unheard: expect.any(Array) });
    expect(recoverMetadata(copiesOf(held).reverse())).toEqual({ state, controlFile, unheard: expect.any(Array) });
  });

  test('lets no number of wrong paths in nodeDirs outvote dir', () => {
    const nodeDirs = new Map(NODES.map((node) => [node, `/mnt/${node}`]));
    const held = { control: OLD, n1: FOREIGN, n2: FOREIGN, n3: FOREIGN };
    expect(recoverMetadata(copiesOf(held), nodeDirs).state).toEqual(OLD);
  });

  test.each([
    ['no copy is intact', { control: JUNK, n1: JUNK }, 'CORRUPT'],
    ['a newer release has written the control file', { control: NEWER_FORMAT, n1: NEW, n2: NEW }, 'UNSUPPORTED'],
    ['a newer release has written most nodes', { n1: NEWER_FORMAT, n2: NEWER_FORMAT, n3: NEW }, 'UNSUPPORTED'],
  ])('refuses when %s', (_name, held, code) => {
    expect(() => recoverMetadata(copiesOf(held))).toThrow(expect.objectContaining({ code }));
  });

  test('takes any one flipped bit of the control file for damage', () => {
    const bytes = encodeState(NEW);
    const verdicts = new Set();
    for (let bit = 0; bit < bytes.length * 8; bit++) {
      const control = Buffer.from(bytes);
      control[bit >> 3] ^= 1 << (bit & 7);
      verdicts.add(recoverMetadata(copiesOf({ control, n1: bytes })).controlFile);
    }
    expect([...verdicts]).toEqual(['damaged']);
  });
});

describe('a lineage', () => {
  test('descends from its own past, and not from its future or from a branch', () => {
    const answers = [OLD, NEW, DIVERGED].map((state) =>
      [OLD, NEW, DIVERGED].map((other) => descendsFrom(state, latestVersionIn(other))),
    );
    expect(answers).toEqual([
      [true, false, false],
      [true, true, false],
      [true, false, true],
    ]);
  });

  test('stays small over many openings, and still descends from one that it has forgotten', () => {
    let state = OLD;
    for (let opening = 0; opening < 100; opening++) state = after(state, `later-${opening}`);
    expect(state.openings).toHaveLength(32);
    expect(descendsFrom(state, latestVersionIn(OLD))).toBe(true);
  });
});
