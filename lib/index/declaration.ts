import type { ByteString } from '../util/bytes.js';

/** One field of a sort or of a field index. */
export interface OrderedPath {
  readonly steps: readonly string[];
  readonly direction: 1 | -1;
}

/** What a field index, such as `{ origin: 1, date: -1 }`, holds. It is stored as it is. */
export interface FieldIndex {
  readonly keys: readonly OrderedPath[];
  readonly include: readonly (readonly string[])[];
  /** A parsed filter, which an object must pass to be in the index. */
  readonly where?: Readonly<Record<string, unknown>> | undefined;
  readonly caseless: boolean;
}

/** An index that `createIndex` has declared. A change replaces the object, so readers can detect it by identity. */
export interface IndexDeclaration {
  readonly name: string;
  readonly field: ByteString;
  /** The path in the value that gives its terms. It is null if writes give them, and for a field index. */
  readonly path: string | null;
  readonly fields?: FieldIndex | undefined;
  /** Its path's entries come with a mark wherever a value has several terms. An index built by format 1 has no marks. */
  readonly hasMarks?: boolean | undefined;
  readonly lookup: boolean;
  readonly unique: boolean;
  /** Only this field changes in place, because a running query fails if the object is replaced. */
  resident: boolean;
  readonly state: 'building' | 'ready' | 'failed' | 'dropping';
  /** The id of the handle's `indexes` function that it was built with, if it has no path and the handle had one. */
  readonly derivedBy?: string | undefined;
  /** An earlier build with a function has run, so this build may replace the field's derived entries. */
  readonly isRebuild?: boolean | undefined;
  /** The index was ready in format 1, so its field's entries of unknown origin count as yielded by its path. */
  readonly ownsUnknown?: boolean | undefined;
  /** Why its build failed. */
  readonly failure?: string | undefined;
  /** The build failed and was undone. The field has just the terms that writers gave, so queries are answered. */
  readonly isUndone?: boolean | undefined;
}

/** Whether writes maintain the index. An index that has failed waits for another build, which starts afresh. */
export function isMaintained({ state }: IndexDeclaration): boolean {
  return state === 'building' || state === 'ready';
}

/** Whether writes must keep mappings for the index, as they do for a lookup or unique one. */
export function isMapped(index: IndexDeclaration): boolean {
  return index.lookup && isMaintained(index);
}

/** Whether the index takes its terms from the value alone. */
export function readsValues({ path, fields }: IndexDeclaration): boolean {
  return path !== null || fields !== undefined;
}

/** Whether writes must work the index's terms out from the value. */
export function isYielding(index: IndexDeclaration): boolean {
  return readsValues(index) && isMaintained(index);
}
