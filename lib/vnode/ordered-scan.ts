// The short way to answer a small chunk of a query by value: one range in the rows' own order, read from memory.
import { entriesFor, rowsLeft } from '../document/ranges.js';
import { keyOf, type Row } from '../index/term.js';
import type { StoredObject } from '../object/record.js';
import { decodeView, objectOfView } from '../object/view.js';
import { assert } from '../util/errors.js';
import type { ChunkReader, Found } from './chunk-reader.js';
import { matchOfView } from './match.js';

/** A larger chunk would hold up the event loop, and gains little. */
const COUNT_MAX = 64;

/**
 * Each entry of such a range ends in a row, and its view shows whether that is its object's row. No write can come in the
 * middle of a read from memory, so nothing is sorted or read again. It returns undefined if the chunk needs `scanRanges`.
 */
export function scanOrdered(reader: ChunkReader): Found | undefined {
  const { access, aggregation, selection, output } = reader.spec;
  const { span, countMax } = reader.part;
  const range = access!.ranges.length === 1 && !access!.rival ? access!.ranges[0]! : undefined;
  if (!range?.order?.isTotal || range.view === 'nothing' || aggregation || countMax > COUNT_MAX) return undefined;
  assert(!range.order.isFlipped && !selection.keys, 'a range in a total order is read as it lies, and alone');
  const read = reader.cachedEntries(range.condition, entriesFor(range, span), countMax);
  if (!read) return undefined;
  const rows: Row[] = [];
  const objects: StoredObject[] | undefined = output === 'objects' && range.view === 'values' ? [] : undefined;
  for (const [at, entry] of read.rows.entries()) {
    const view = read.views?.[at];
    if (view === undefined) return undefined;
    const row = entry.slice(range.order.prefix.length);
    // A value with an array has several entries, and only one of them is its row.
    if (matchOfView(selection, keyOf(entry), decodeView(view))?.rows[0] !== row) continue;
    rows.push(row);
    objects?.push(objectOfView(view));
  }
  return { rows, objects, rest: read.rest && rowsLeft(range, span, read.rest, selection.reverse) };
}
