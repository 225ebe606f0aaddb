import type { ClassicLevel } from 'classic-level';
import { AFTER, type ByteString, isAscii, type Span } from '../util/bytes.js';
import { InvariantError, messageOf } from '../util/errors.js';
import { type Chunk, type Operation, type ReadBounds, type Store, StoreError } from './store.js';
import { systemClock } from './system.js';

export type Value = string | Uint8Array;
export type Level = Pick<ClassicLevel<string, Value>, 'getSync' | 'getMany' | 'iterator' | 'batch' | 'close'> &
  Partial<Pick<ClassicLevel<string, Value>, 'approximateSize' | 'compactRange'>>;

/** An encoding that passes text and bytes through, as both backends take either. Reads return them in `format`. */
export function asGiven<Format extends 'buffer' | 'utf8'>(format: Format): AsGiven<Format> {
  return { name: 'as-given', format, encode: (value) => value as never, decode: (value) => value };
}

interface AsGiven<Format> {
  readonly name: string;
  readonly format: Format;
  readonly encode: (value: Value) => never;
  readonly decode: (value: Value) => Value;
}

/** Wraps each operation that waits for the backend. It may refuse to start the operation, or stop waiting for it. */
export type Guard = <Result>(start: () => Promise<Result>) => Promise<Result>;

/** Up to this many gets run synchronously. They mostly hit memory, and cost less than a trip to the thread pool. */
const SYNC_GETS_MAX = 7;
/** The binding's copy of a read up to this size is not worth another trip to the thread pool to free. */
const KEPT_BYTES_MAX = 32_768;

/** A `Store` on an abstract-level database. Keys go in as UTF-8, one character per byte, which keeps their order. */
export class LevelStore implements Store {
  /** `keepsBytes` means that the backend must be told when to return text. Others return what they were given. */
  constructor(
    private readonly level: Level,
    private readonly keepsBytes: boolean,
    private readonly guard: Guard,
  ) {}

  async getMany(keys: readonly ByteString[]): Promise<(Uint8Array | undefined)[]> {
    try {
      if (systemClock.isStarved()) await systemClock.yield();
      if (keys.length > SYNC_GETS_MAX)
        return await this.guard(() => this.level.getMany<string, Uint8Array>([...keys], {}));
      return keys.map((key) => this.#getSync(key));
    } catch (error) {
      return rethrow(error);
    }
  }

  #getSync(key: ByteString): Uint8Array | undefined {
    // classic-level can cut a string key short at a multi-byte character.
    return this.keepsBytes && !isAscii(key)
      ? this.level.getSync<Buffer, Uint8Array>(Buffer.from(key), { keyEncoding: 'buffer' })
      : (this.level.getSync(key) as Uint8Array | undefined);
  }

  readText(span: Span, bounds: ReadBounds): Promise<Chunk<string>> {
    return this.guard(() => this.#read<string>(span, bounds, true)).catch(rethrow);
  }

  readBytes(span: Span, bounds: ReadBounds): Promise<Chunk<Uint8Array>> {
    return this.guard(() => this.#read<Uint8Array>(span, bounds, false)).catch(rethrow);
  }

  async #read<Read extends Value>({ gte, lt }: Span, bounds: ReadBounds, asText: boolean): Promise<Chunk<Read>> {
    const { countMax, bytesMax, reverse } = bounds;
    const valueEncoding = asText && this.keepsBytes ? 'utf8' : undefined;
    const options = { gte, lt, reverse, valueEncoding, highWaterMarkBytes: bytesMax, fillCache: asText };
    const iterator = this.level.iterator<string, Read>(options);
    try {
      // Asking for one extra pair shows whether there are more, without another trip to the thread pool.
      const pairs = await iterator.nextv(countMax + 1);
      // A short read is not the end; only an empty one is. If the first read did reach the end, the second is free.
      const more = pairs.splice(countMax).length > 0 || (pairs.length > 0 && (await iterator.nextv(1)).length > 0);
      if (more) {
        // LevelDB skips an unreadable block and reports it only at the end of the range, so go there.
        iterator.seek(reverse ? '' : AFTER);
        await iterator.nextv(1);
      } else if (sizeOf(pairs) > KEPT_BYTES_MAX) {
        // Another read frees the binding's copy of this one, which may otherwise last until a full collection.
        // Seeking past the range would do, but is slower.
        iterator.seek(reverse ? gte : `${pairs.at(-1)![0]}\0`);
        await iterator.nextv(1);
      }
      return { pairs, more };
    } finally {
      await iterator.close();
    }
  }

  write(operations: readonly Operation[], sync: boolean): Promise<void> {
    return this.guard(() => this.writeBatch(operations, sync)).catch(rethrow);
  }

  protected async writeBatch(operations: readonly Operation[], sync: boolean): Promise<void> {
    const batch = this.level.batch();
    for (const { key, value } of operations) {
      if (value === undefined) batch.del(key);
      else batch.put(key, value);
    }
    await batch.write({ sync });
  }

  async sizeBytes(): Promise<number> {
    return (await this.guard(async () => this.level.approximateSize?.('\0', AFTER)).catch(rethrow)) ?? 0;
  }

  /** A compaction may take any length of time, so it is not guarded. */
  async compact(): Promise<void> {
    await this.level.compactRange?.('\0', AFTER).catch(rethrow);
  }

  close(): Promise<void> {
    return this.level.close().catch(rethrow);
  }
}

export function sizeOf(pairs: Chunk<Value>['pairs']): number {
  return pairs.reduce((bytes, pair) => bytes + pair[0].length + pair[1].length, 0);
}

/** Throws abstract-level's error as a `StoreError`. */
export function rethrow(error: unknown): never {
  if (error instanceof StoreError || error instanceof InvariantError) throw error;
  const cause = ((error as Error).cause ?? error) as { code?: string };
  const kind = cause.code === 'LEVEL_CORRUPTION' ? 'damaged' : cause.code === 'LEVEL_LOCKED' ? 'locked' : 'failed';
  throw new StoreError(kind, messageOf(cause), cause);
}
