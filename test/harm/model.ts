// What the harmed clusters should hold. Each key goes through versions 1, 2, 3 and so on, one write at a time.
import { createHash } from 'node:crypto';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

export const NODES = ['n1', 'n2', 'n3', 'n4'];
export const KEYS = Array.from({ length: 64 }, (_, n) => `key-${String(n).padStart(2, '0')}`);
/** The keys that are being written when a process is killed in mid-write. */
export const BUSY_KEYS = KEYS.slice(0, 12);
/** So little memory gives LevelDB its smallest write buffer, and so many tables for few writes. */
export const SETTINGS = { memoryBytes: 1 << 20, antiEntropy: false };

/** A key holds nothing at first, and nothing after every third write, which is a delete. */
export function objectAt(key, version) {
  if (version % 3 === 0) return undefined;
  const name = `${key}@${version}`;
  const padding = createHash('shake256', { outputLength: 700 }).update(name).digest('hex');
  return { value: { version, padding }, indexes: { version_int: [version], tag_bin: [name] } };
}

export function rngOf(seed) {
  const generator = xoroshiro128plus(seed);
  generator.jump();
  const below = (count) => uniformInt(generator, 0, count - 1);
  return { below, pick: (items) => items[below(items.length)] };
}
