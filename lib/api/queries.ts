import type { Call } from '../control/call.js';
import { CONDITION_OPTIONS, parseCondition } from '../index/condition.js';
import { continuationAfter, resume, type Sequence } from '../index/continuation.js';
import { KEY_FIELD } from '../index/field.js';
import type { Row as EncodedRow } from '../index/span.js';
import { decodeTerm } from '../index/term.js';
import { Scatter } from '../query/scatter.js';
import { boolean, type Checks, checkOptions, consistency, integer, later, REQUEST_CHECKS } from './check.js';
import type { IntTerm, Key } from './object-types.js';
import { setOrFail } from './present.js';
import type { Page, Query, QueryStats, Row } from './query-types.js';
import type { Scope } from './scope.js';
import { startingAfter } from './wire-cursor.js';
import type { WireQueryOptions } from './wire.js';

export type AnyRow = Row<Key | IntTerm, Key>;

const STREAM_CHECKS: Checks = {
  ...Object.fromEntries(CONDITION_OPTIONS.map((name) => [name, later])),
  limit: integer(1),
  continuation: later,
  reverse: boolean,
  consistency,
  planOffset: integer(0),
  ...REQUEST_CHECKS,
};
const QUERY_CHECKS: Checks = { ...STREAM_CHECKS, allowPartial: boolean };

interface Started {
  readonly call: Call;
  readonly sequence: Sequence;
  readonly scatter: Scatter;
}

function start(scope: Scope, query: Query): Started {
  const { engine, bucket } = scope;
  const condition = startingAfter(parseCondition(query), query as WireQueryOptions);
  const sequence = { bucket, condition, reverse: query.reverse ?? false };
  const call = engine.call(query);
  const scatter = new Scatter(call, engine.planner, {
    spec: { bucket, field: condition.field.bytes, regex: condition.regex, reverse: sequence.reverse },
    span: resume(sequence, query.continuation),
    consistency: query.consistency ?? engine.control.settings.consistency,
    offset: query.planOffset ?? engine.planner.nextOffset(),
    allowPartial: query.allowPartial ?? false,
  });
  return { call, sequence, scatter };
}

export async function queryPage(scope: Scope, query: Query): Promise<Page<AnyRow>> {
  checkOptions('query', query, QUERY_CHECKS);
  const { call, sequence, scatter } = start(scope, query);
  const limit = query.limit ?? Infinity;
  const present = presenter(scope, sequence);
  const rows: AnyRow[] = [];
  let last: EncodedRow | undefined;
  let hasMore = false;
  while (!hasMore && !scatter.isDone) {
    // One row past the limit tells whether there is another page.
    const found = await scatter.next(limit + 1 - rows.length);
    hasMore = rows.length + found.length > limit;
    if (hasMore) found.pop();
    for (const row of found) rows.push(present(row));
    last = found.at(-1) ?? last;
    call.noteProgress();
  }
  return {
    rows,
    keys: rows.map((row) => row.key),
    ...(hasMore && { continuation: continuationAfter(sequence, last!) }),
    stats: statsOf(scatter),
    ...(query.allowPartial && { missingPartitions: scatter.missing.toSorted((a, b) => a - b) }),
  };
}

export async function* streamRows(scope: Scope, query: Query): AsyncGenerator<AnyRow, void> {
  const { engine } = scope;
  checkOptions('a streamed query', query, STREAM_CHECKS);
  const { call, sequence, scatter } = start(scope, query);
  const present = presenter(scope, sequence);
  for (let left = query.limit ?? Infinity; left > 0 && !scatter.isDone; ) {
    // The consumer's time is its own.
    call.renew();
    const found = await engine.run(() => scatter.next(left));
    left -= found.length;
    for (const row of found) {
      engine.checkOpen();
      call.checkAborted();
      yield present(row);
    }
  }
}

function presenter(scope: Scope, { condition }: Sequence): (row: EncodedRow) => AnyRow {
  const { field, index } = condition;
  return (row) => {
    const termEnd = row.indexOf('\0');
    const key = scope.present(row.slice(termEnd + 1));
    if (field === KEY_FIELD) return { term: index === '$bucket' ? scope.present(scope.name) : key, key };
    return setOrFail({ term: '', key }, 'term', () => decodeTerm(field.kind, row.slice(0, termEnd), scope.binary));
  };
}

function statsOf({ asked, entriesRead, replans }: Scatter): QueryStats {
  const vnodes = [...new Set(asked.map(({ vnode }) => vnode))].sort((a, b) => a - b);
  return { vnodes, nodes: [...new Set(asked.map(({ node }) => node))].sort(), entriesRead, replans };
}
