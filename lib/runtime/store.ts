import { beyond, type ByteString, type Span } from '../util/bytes.js';
import { assert } from '../util/errors.js';

/** One write of a batch. Without a value it removes the key. A value is ASCII text or bytes, and reads back as such. */
export interface Operation {
  readonly key: ByteString;
  readonly value?: string | Uint8Array | undefined;
}

export interface ReadBounds {
  readonly countMax: number;
  /** A read stops after the pair that passes this size, so it always makes progress. */
  readonly bytesMax: number;
  readonly reverse?: boolean;
}

export interface Chunk<Value> {
  readonly pairs: readonly (readonly [key: ByteString, value: Value])[];
  /** Whether the span may hold more. If so, `pairs` is not empty. */
  readonly more: boolean;
}

/** The part of `span` that is left after reading `chunk` forwards from it, or undefined at its end. */
export function restOf(span: Span, { pairs, more }: Chunk<unknown>): Span | undefined {
  assert(!more || pairs.length > 0, 'a read that leaves more has returned a pair');
  return more ? beyond(span, pairs.at(-1)![0]) : undefined;
}

/** Reads all of a span, a chunk at a time. No iterator stays open between chunks, so they share no snapshot. */
export async function* chunksOf<Value>(
  span: Span,
  read: (rest: Span) => Promise<Chunk<Value>>,
): AsyncGenerator<Chunk<Value>['pairs']> {
  for (let rest: Span | undefined = span; rest; ) {
    const chunk = await read(rest);
    yield chunk.pairs;
    rest = restOf(rest, chunk);
  }
}

/** A file beside a store, for data that can be rebuilt. Neither method throws, and the bytes may be stale or cut. */
export interface Sidecar {
  read(): Promise<Uint8Array | undefined>;
  write(parts: readonly Uint8Array[]): Promise<void>;
}

/** One node's ordered key-value store. Every method throws `StoreError`, and no read holds anything open. */
export interface Store {
  getMany(keys: readonly ByteString[]): Promise<(Uint8Array | undefined)[]>;
  readText(span: Span, bounds: ReadBounds): Promise<Chunk<string>>;
  readBytes(span: Span, bounds: ReadBounds): Promise<Chunk<Uint8Array>>;
  /** Writes atomically, in order. With `sync`, this and earlier writes survive power loss. Calls must not overlap. */
  write(operations: readonly Operation[], sync: boolean): Promise<void>;
  /** Throws if the store's files have been removed. Writes to files that are open would not show that. */
  checkPresent?(): Promise<void>;
  /** Verifies the next few of the store's files, or all of them. After it has thrown, the store is not safe to read. */
  scrub?(extent: 'step' | 'all'): Promise<void>;
  /** Only a store in a directory has a sidecar file. */
  readonly sidecar?: Sidecar | undefined;
  /** Whether the store is several times its share of the memory budget, so that reading less of it pays. */
  isLarge?(): Promise<boolean>;
  /** Roughly what the store takes on disk. */
  sizeBytes(): Promise<number>;
  /** Gives back the space of removed keys. */
  compact(): Promise<void>;
  close(): Promise<void>;
}

/**
 * `damaged` data will not read right however often it is tried. A `failed` operation may work later. An `absent` store
 * has left no file behind: it has been wiped, or its disk is not mounted.
 */
export class StoreError extends Error {
  override readonly name = 'StoreError';
  readonly kind: 'damaged' | 'absent' | 'failed' | 'locked';

  constructor(kind: StoreError['kind'], message: string, cause?: unknown) {
    super(message, { cause });
    this.kind = kind;
  }
}
