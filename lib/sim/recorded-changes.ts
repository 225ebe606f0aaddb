// Describes an update by what the caller asked for, so that the checker need not trust what the store returns.
import type { Encoding } from '../api/bucket-types.js';
import type { IndexEdits, Operators, Update, UpdateOptions } from '../api/update-types.js';
import { canonicalIndexes, canonicalValue } from './canonical.js';
import type { RecordedChange, RecordedIndexes } from './history.js';

type Derivation = readonly [value: unknown, indexes: RecordedIndexes];

/** A handle, as far as its updates depend on it. */
export interface Updater {
  readonly encoding: Encoding | undefined;
  /** If it has an `indexes` function: the lists that are told of each of its answers. */
  readonly derivations: Set<Derivation[]> | undefined;
}

export interface WatchedChange {
  /** It grows as the store calls the caller's functions. */
  readonly recorded: RecordedChange;
  /** What to give the store in place of the caller's update. */
  readonly update: Update<unknown>;
  /** Call once the store has finished with it. */
  readonly stop: () => void;
}

export function watchChange(
  { encoding, derivations }: Updater,
  given: Update<unknown>,
  options: UpdateOptions<unknown> = {},
): WatchedChange {
  const copy = (value: unknown): unknown => canonicalValue(value, encoding);
  const transformed: [unknown, unknown][] = [];
  const derived: Derivation[] = [];
  const transform = (value: unknown): unknown => {
    const before = copy(value);
    const after = (given as (value: unknown) => unknown)(value);
    transformed.push([before, copy(after)]);
    return after;
  };
  const isFunction = typeof given === 'function';
  derivations?.add(derived);
  const stop = (): void => void derivations?.delete(derived);
  try {
    const recorded = {
      ...(isFunction ? { transformed } : operatorsOf(given)),
      ...editsOf([isFunction ? {} : given, options]),
      ...(derivations && { derived }),
      upsert: options.upsert === undefined ? undefined : copy(options.upsert),
      ttlMs: options.ttlMs && Math.ceil(options.ttlMs),
    };
    return { recorded, update: isFunction ? transform : given, stop };
  } catch {
    // The store refuses it too, and says why.
    return { recorded: {}, update: given, stop };
  }
}

function operatorsOf({ $inc, $set, $unset }: Operators): RecordedChange {
  const unset = Array.isArray($unset) ? $unset : Object.keys($unset ?? {});
  return canonicalValue({ $inc, $set, $unset: unset.length > 0 ? unset : undefined }) as RecordedChange;
}

function editsOf(edits: readonly IndexEdits[]): RecordedChange {
  const merged = (maps: readonly (object | undefined)[]): RecordedIndexes => {
    const [first = {}, second = {}] = maps.map(canonicalIndexes);
    const names = Object.keys({ ...first, ...second });
    return Object.fromEntries(names.map((name) => [name, [...(first[name] ?? []), ...(second[name] ?? [])]]));
  };
  const removals = edits.map(({ removeIndexes }) => removeIndexes);
  return {
    addIndexes: merged(edits.map(({ addIndexes }) => addIndexes)),
    removeIndexes: merged(removals.filter((removal) => !Array.isArray(removal))),
    clearIndexes: removals
      .flatMap((removal) => (Array.isArray(removal) ? (removal as string[]) : []))
      .map((name) => name.toLowerCase()),
  };
}
