// Rewrites a bucket's calls so that the other checks need know nothing of declared indexes.
import type {
  RecordedContent,
  RecordedDeclaration,
  RecordedQuery,
  RecordedQueryShape,
  RecordedTerm,
} from '../history.js';
import { isFields, stepsOf } from './paths.js';
import { isPlaceIndex, placeTerms } from './places.js';
import type { Call } from './validate.js';

export class Declarations {
  readonly all: readonly RecordedDeclaration[];
  /** The path of each index that ever had one. The path is undefined if the index had several. */
  readonly #paths = new Map<string, string | undefined>();

  constructor(calls: readonly Call[]) {
    this.all = calls.filter((call) => call.kind === 'index');
    for (const { index, path } of this.all) {
      if (path !== undefined)
        this.#paths.set(index, this.#paths.has(index) && this.#paths.get(index) !== path ? undefined : path);
    }
  }

  pathOf(index: string): string | undefined {
    return this.#paths.get(index);
  }

  /** The same content, with each declared index holding what its path gives, whether or not it was built by then. */
  complete<Content extends RecordedContent>(content: Content): Content {
    if (this.#paths.size === 0) return content;
    const derived = Array.from(this.#paths, ([index, path]) => [
      index,
      path === undefined ? [] : termsAt(content.value, stepsOf(path), index),
    ]);
    return { ...content, indexes: { ...content.indexes, ...Object.fromEntries(derived) } };
  }

  /** Whether every declared index that the query reads was certainly in force throughout. */
  cover(call: Pick<RecordedQuery, 'query' | 'start' | 'end'>): boolean {
    return indexesOf(call.query).every((index) => {
      if (!this.#paths.has(index)) return true;
      const path = this.#paths.get(index);
      return (
        path !== undefined &&
        this.inForce(index, call).some((made) => made.path === path && (made.declaredAt ?? Infinity) < call.start)
      );
    });
  }

  /** The declarations of an index that no drop can have undone by the end of an interval. */
  inForce(index: string, { end }: { readonly end: number }): RecordedDeclaration[] {
    const own = this.all.filter((one) => one.index === index);
    return own.filter(
      (made) => !made.drops && !own.some((drop) => drop.drops && drop.start < end && drop.end > made.start),
    );
  }
}

function indexesOf({ index, and, or, not }: RecordedQueryShape): string[] {
  return index === undefined ? (and ?? or ?? (not ? [not] : [])).flatMap(indexesOf) : [index.toLowerCase()];
}

function termsAt(value: unknown, steps: readonly string[], index: string): RecordedTerm[] {
  const [step, ...rest] = steps;
  if (Array.isArray(value))
    return /^\d+$/.test(step ?? '')
      ? termsAt(value[Number(step)], rest, index)
      : value.flatMap((item) => termsAt(item, steps, index));
  if (step !== undefined) return isFields(value) ? termsAt(value[step], rest, index) : [];
  if (isPlaceIndex(index)) return placeTerms(value);
  return (index.endsWith('_int') ? Number.isInteger(value) : typeof value === 'string' && index.endsWith('_bin'))
    ? [value as RecordedTerm]
    : [];
}
