import type { Operators } from '../api/update-types.js';
import type { Rng } from './rng.js';
import { COLOURS, drawSize } from './queries.js';

/** Pure functions for updates. A step names one, so that it stays plain data. Each stamps the value with `id`. */
export const TRANSFORMS = {
  grow: (id: number) => (value: unknown) => ({
    ...(value as object),
    id,
    size: ((value as { size?: number }).size ?? 0) + 1,
  }),
  repaint: (id: number) => () => ({ id, colour: COLOURS[id % COLOURS.length] }),
} as const;

export type Change = Operators | keyof typeof TRANSFORMS;

export function drawChange(rng: Rng, id: number): Change {
  const colour = rng.pick(COLOURS);
  return rng.pick<Change>([
    { $set: { id, colour }, addIndexes: { tag_bin: rng.pick(COLOURS) } },
    { $set: { id, colour }, removeIndexes: { tag_bin: rng.pick(COLOURS) } },
    { $set: { id, 'box.depth': drawSize(rng) }, removeIndexes: ['tag_bin'] },
    { $set: { id }, $unset: [rng.pick(['colour', 'size', 'box.depth'])] },
    { $set: { id }, $inc: { size: 1 } },
    'grow',
    'repaint',
  ]);
}
