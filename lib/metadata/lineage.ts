import type { Opening, Versioned } from './format.js';

/** Enough for a node that has been away for many restarts, and little beside the rest of the metadata. */
const OPENINGS_KEPT = 32;

/** One saved version of the metadata. Two copies of a cluster reach the same numbers, but in different openings. */
export interface MetadataVersion {
  readonly opening: string;
  readonly version: number;
}

export function latestVersionIn({ openings, version }: Versioned): MetadataVersion {
  return { opening: openings.at(-1)?.id ?? '', version };
}

/** Whether `state` is the given version, or a later one of the same history. */
export function descendsFrom(state: Versioned, { opening, version }: MetadataVersion): boolean {
  const covering = state.openings.findLast(({ from }) => from <= version);
  return version <= state.version && (covering === undefined || covering.id === opening);
}

/** The time at which the cluster was first opened again after a version, or Infinity if it has not been. */
export function resumedAfter({ openings }: Versioned, { version }: MetadataVersion): number {
  return openings.find(({ from }) => from > version)?.time ?? Infinity;
}

/** Numbers the versions of the metadata that one opening of the cluster saves. */
export class Lineage {
  readonly #openings: readonly Opening[];
  #drawn: number;
  /** The latest version that is known to be on disk. */
  saved: Versioned;

  constructor({ version, openings }: Versioned, { id, time }: Omit<Opening, 'from'>) {
    this.saved = { version, openings };
    this.#drawn = version;
    this.#openings = [...openings, { id, from: version + 1, time }].slice(-OPENINGS_KEPT);
  }

  /** A write that fails may have landed, so no number is used twice. */
  next(): Versioned {
    return { version: ++this.#drawn, openings: this.#openings };
  }
}
