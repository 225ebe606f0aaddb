import { invalidArgument, messageOf, RingdexError, show } from '../errors.js';
import type { Key, PutManyResult } from './object-types.js';

const GETS_AT_ONCE = 128;
const PUTS_AT_ONCE = 256;
const PUT_BYTES_AT_ONCE = 16 << 20;

/** Maps with a bounded number of calls under way, and starts no more after one fails. */
export async function mapBounded<Item, Result>(
  items: readonly Item[],
  map: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  let next = 0;
  const work = async (): Promise<void> => {
    try {
      for (let at = next++; at < items.length; at = next++) results[at] = await map(items[at]!);
    } catch (error) {
      next = items.length;
      throw error;
    }
  };
  await Promise.all(Array.from({ length: Math.min(GETS_AT_ONCE, items.length) }, work));
  return results;
}

export function checkIterable(given: unknown, subject: string, allowAsync: boolean): void {
  const isList = typeof given === 'object' && given !== null && !(given instanceof Uint8Array);
  if (isList && (Symbol.iterator in given || (allowAsync && Symbol.asyncIterator in given))) return;
  throw invalidArgument(`${subject} must be an array or another iterable, not ${show(given)}`);
}

/** A write that has been started, and the memory that it holds. */
export interface Started {
  readonly done: Promise<unknown>;
  readonly bytes: number;
}

export interface BulkOptions {
  readonly concurrency?: number | undefined;
  readonly onProgress?: ((progress: PutManyResult) => void) | undefined;
}

/** Starts a write for each item, in order, until one fails. It settles only once none is under way. */
export async function writeAll<Item extends { readonly key: Key }>(
  items: Iterable<Item> | AsyncIterable<Item>,
  start: (item: Item) => Started,
  { concurrency = PUTS_AT_ONCE, onProgress }: BulkOptions,
): Promise<PutManyResult> {
  const failures: { error: unknown; key?: Key }[] = [];
  let written = 0;
  let running = 0;
  let runningBytes = 0;
  let wake: (() => void) | undefined;
  const oneEnds = (): Promise<void> => new Promise((resolve) => (wake = resolve));
  const isFull = (): boolean => running >= concurrency || runningBytes > PUT_BYTES_AT_ONCE;
  const write = async (item: Item): Promise<void> => {
    let bytes = 0;
    let key: Key | undefined;
    running += 1;
    try {
      key = item?.key;
      const started = start(item);
      runningBytes += bytes = started.bytes;
      await started.done;
      [key, written] = [undefined, written + 1];
      onProgress?.({ written });
    } catch (error) {
      failures.push({ error, key });
    }
    running -= 1;
    runningBytes -= bytes;
    wake?.();
  };
  try {
    for await (const item of items) {
      if (failures.length === 0) void write(item);
      while (failures.length === 0 && isFull()) await oneEnds();
      if (failures.length > 0) break;
    }
  } catch (error) {
    failures.push({ error });
  }
  const isBusy = (): boolean => running > 0;
  while (isBusy()) await oneEnds();
  if (failures.length === 0) return { written };
  throw bulkError(failures, written);
}

function bulkError(failures: readonly { error: unknown; key?: Key }[], written: number): RingdexError {
  const { error: cause, key } = failures[0]!;
  const known = cause instanceof RingdexError ? cause : undefined;
  const where = key === undefined ? '' : ` at key ${show(String(key))}`;
  const message = `putMany stopped${where}, with ${written} written: ${messageOf(cause)}`;
  const isUnknown = failures.some(({ error }) => error instanceof RingdexError && error.outcome === 'unknown');
  const error = new RingdexError(known?.code ?? 'ABORTED', message, {
    cause,
    outcome: isUnknown ? 'unknown' : 'not-applied',
  });
  if (known?.partitions) error.partitions = known.partitions;
  return Object.assign(error, {
    written,
    failedKeys: failures.flatMap((failure) => (failure.key === undefined ? [] : [failure.key])),
  });
}
