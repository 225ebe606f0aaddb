import type { Row } from '../util/span.js';
import { continuationAfter } from '../query/continuation.js';
import type { ReadAheadShare } from '../query/sizing.js';
import { checkOptions } from './check.js';
import type { AnyQuery, Page } from './query-types.js';
import { type AnyRow, rowPresenter } from './rows.js';
import { RunningQuery } from '../query/cursor.js';
import type { Scope } from './bucket-context.js';
import { parseProjection, QUERY_CHECKS, STREAM_CHECKS } from './selection.js';
import { pageGauge } from './wire-cursor.js';

function outputOf(query: AnyQuery): 'objects' | 'rows' {
  return query.values || query.metadata ? 'objects' : 'rows';
}

function start(
  scope: Scope,
  query: AnyQuery,
  readAhead?: ReadAheadShare,
): { run: RunningQuery; present: (row: Row) => AnyRow } {
  const paths = parseProjection(scope, query);
  const run = new RunningQuery(scope, query, outputOf(query), readAhead);
  return { run, present: rowPresenter(scope, query, paths, run.sequence.selection, run.results) };
}

export function queryPage(scope: Scope, query: AnyQuery): Promise<Page<AnyRow>> {
  checkOptions('query', query, QUERY_CHECKS);
  const { allowPartial } = query;
  let { limit = Infinity } = query;
  const { run, present } = start(scope, query);
  const rowsThatFill = pageGauge(query, run.results.objects);
  return run.complete(async () => {
    const rows: AnyRow[] = [];
    let last: readonly [mark: string, row: Row] | undefined;
    let hasMore = false;
    while (!hasMore && !run.source.isDone) {
      // One row past the limit tells whether there is another page.
      const found = await run.next(limit + 1 - rows.length, limit - rows.length);
      limit = Math.min(limit, rows.length + rowsThatFill(found));
      hasMore = rows.length + found.length > limit;
      if (hasMore) found.length = limit - rows.length;
      for (const row of found) rows.push(present(row));
      if (found.length > 0) last = [run.source.mark, found.at(-1)!];
    }
    return {
      rows,
      keys: rows.map((row) => row.key),
      ...(hasMore && { continuation: continuationAfter(run.sequence, ...last!) }),
      stats: run.stats,
      ...(allowPartial && { missingPartitions: [...run.results.missing].sort((a, b) => a - b) }),
    };
  });
}

/** What a stream that has begun must give back. */
interface StreamHandle {
  run?: RunningQuery | undefined;
  readAhead?: ReadAheadShare | undefined;
}

/** A stream that is dropped without being ended leaves the list of active queries once it is collected. */
const dropped = new FinalizationRegistry<StreamHandle>(endStream);

function endStream(handle: StreamHandle): void {
  handle.run?.end();
  handle.readAhead?.release();
  handle.run = handle.readAhead = undefined;
}

export function streamRows(scope: Scope, query: AnyQuery): AsyncGenerator<AnyRow, void> {
  const handle = {};
  const stream = generateRows(scope, query, handle);
  dropped.register(stream, handle);
  return stream;
}

async function* generateRows(scope: Scope, query: AnyQuery, handle: StreamHandle): AsyncGenerator<AnyRow, void> {
  const { engine } = scope;
  engine.checkOpen();
  checkOptions('a streamed query', query, STREAM_CHECKS);
  handle.readAhead = engine.readAhead.join(outputOf(query));
  try {
    const { run, present } = start(scope, query, handle.readAhead);
    handle.run = run;
    for (let left = query.limit ?? Infinity; left > 0 && !run.source.isDone; ) {
      // The consumer's time is its own.
      run.call.renew();
      const found = await engine.run(() => run.next(left));
      left -= found.length;
      for (const row of found) {
        engine.checkOpen();
        run.call.checkAborted();
        yield present(row);
      }
    }
  } catch (error) {
    handle.run?.end(error);
    throw error;
  } finally {
    endStream(handle);
  }
}
