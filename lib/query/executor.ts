import type { ScanSpec } from '../protocol/scan.js';
import { resume, type Sequence, wholeSpan } from './continuation.js';
import type { QueryContext, RowSource } from './context.js';
import { hasLookup, Lookup } from '../indexing/lookup-scan.js';
import { CoverageScan } from './coverage-scan.js';
import { UnorderedScan } from './unordered-scan.js';

/** Picks how a query's rows are to be read. Nothing is sent until they are asked for. */
export function openSource(
  inquiry: QueryContext,
  sequence: Sequence,
  output: ScanSpec['output'],
  continuation?: unknown,
): RowSource {
  const { selection } = sequence;
  const spec = { selection, output, now: inquiry.now, timeOffset: inquiry.call.control.time.offsetMs };
  const { span, mark } = resume(sequence, continuation);
  const isLookup = hasLookup(inquiry.call.control, selection, inquiry);
  // Pages go on in the order in which they began, whatever has become of the index.
  const sweeps = sequence.isUnordered && (continuation ? mark !== undefined : !isLookup);
  if (!sweeps && isLookup) return new Lookup(inquiry, spec, span);
  if (!sweeps) return new CoverageScan(inquiry, spec, { partitions: selection.partitions, span });
  const { nVal, shards } = inquiry.call.control.catalog.settings(selection.bucket).group;
  const [origin = (inquiry.offset * nVal) % shards.length, width = nVal, segment = 0] =
    mark?.split(',').map(Number) ?? [];
  return new UnorderedScan(inquiry, spec, { origin, width, segment }, { first: span, others: wholeSpan(selection) });
}

/** Reads until there are `count` rows, or no more. */
export async function firstRows(inquiry: QueryContext, source: RowSource, count: number): Promise<string[]> {
  let rows: string[] = [];
  while (rows.length < count && !source.isDone) {
    rows = rows.concat(await source.next(count - rows.length));
    inquiry.call.noteProgress();
  }
  return rows;
}
