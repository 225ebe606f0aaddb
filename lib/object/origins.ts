// Each stored entry records where it came from, so that a later write can tell whether to keep, redo or drop it.
import type { Entry } from '../index/entries.js';
import type { Content } from './record.js';

export const ORIGINS = {
  /** A writer gave it. */
  given: 'g',
  /** A handle's `indexes` function derived it from the value. */
  derived: 'd',
  /** A declared path yielded it from the value, and no writer gave it. */
  yielded: 'p',
  /** It was stored by format 1, which recorded no origins. */
  unknown: 'u',
} as const;

export type Origin = (typeof ORIGINS)[keyof typeof ORIGINS];

export function originsOf({ entries, origins }: Pick<Content, 'entries' | 'origins'>): Map<Entry, Origin> {
  return new Map(entries.map((entry, at) => [entry, (origins?.[at] ?? ORIGINS.unknown) as Origin]));
}

export function withOrigins<Given extends Content>(content: Given, origins: ReadonlyMap<Entry, Origin>): Given {
  const entries = [...origins.keys()].sort();
  return { ...content, entries, origins: entries.map((entry) => origins.get(entry)).join('') };
}
