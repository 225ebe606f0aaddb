import { fstatSync } from 'node:fs';
import { tagged, untagged } from '../filter/tagged.js';
import type { AggregateQuery, AnyQuery, Explanation } from '../ringdex.js';
import { invalidArgument } from '../util/errors.js';
import type { OutputFlags } from './inspect-commands.js';
import { columnsOf, type Handles, rowsOf } from './query-rows.js';
import { interruptible } from './signals.js';
import { withStore } from './store.js';
import { outputTable, type TableRow } from './table.js';
import { complain, print, printable, type ShowProgress, withProgress } from './terminal.js';
import { type Fields, jsonLine } from './values.js';

export interface QueryFlags extends OutputFlags {
  readonly type: string;
  readonly count?: boolean;
  readonly explain?: boolean;
}

type Lines = Iterable<string> | AsyncIterable<string>;

export async function runQuery(dir: string, bucket: string, given: object, flags: QueryFlags): Promise<void> {
  if ('signal' in given) throw invalidArgument('a query on the command line has no signal: press Ctrl-C to cancel it');
  const { type, json = false } = flags;
  await interruptible((signal) =>
    withStore(dir, flags, async (store) => {
      const handles: Handles = {
        stored: store.bucket(bucket, { type, encoding: 'buffer', binary: true }),
        decoded: store.bucket(bucket, { type, encoding: 'msgpack', binary: true }),
      };
      // The library checks the query, as it does for any caller. An empty `where` matches everything.
      const query = { where: {}, ...(untagged(given) as object), signal } as AnyQuery;
      if (flags.explain || flags.count || 'compute' in query)
        return print(await answerOf(handles, query, flags), signal);
      const list = (progress?: ShowProgress): Promise<void> =>
        print(linesOf(counted(rowsOf(handles, query), progress), json, columnsOf), signal);
      // Progress would be mixed up with rows that reach the same terminal, as they may through a pipe too.
      return fstatSync(1).isFile() ? withProgress(list) : list();
    }),
  );
}

/** The lines of an explanation, a count or an aggregate. */
function answerOf({ decoded }: Handles, query: AnyQuery, { explain, count, json = false }: QueryFlags): Promise<Lines> {
  return withProgress(async (progress) => {
    progress('reading the bucket');
    if (explain) {
      const explanation = await decoded.explain(query);
      return json ? [jsonLine(explanation)] : explanationLines(explanation);
    }
    if (!('compute' in query)) return [String(await decoded.count(query))];
    const groups = await decoded.aggregate(query as AggregateQuery);
    return count ? [String(groups.length)] : linesOf(tagged(groups) as Fields[], json, groupColumns);
  });
}

async function* counted(rows: AsyncIterable<Fields>, progress?: ShowProgress): AsyncGenerator<Fields, void> {
  let count = 0;
  for await (const row of rows) {
    if (++count % 1000 === 0) progress?.(`${count} rows`);
    yield row;
  }
  if (count === 0 && process.stderr.isTTY) complain('no object matches');
}

function linesOf(
  rows: Iterable<Fields> | AsyncIterable<Fields>,
  json: boolean,
  columns: (row: Fields) => TableRow,
): Lines {
  return json ? mapped(rows, jsonLine) : outputTable(mapped(rows, columns));
}

async function* mapped<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  map: (item: Item) => Result,
): AsyncGenerator<Result, void> {
  for await (const item of items) yield map(item);
}

/** A path of `groupBy` that is named like a total has `group.` before it. */
function groupColumns({ group = {}, ...totals }: Fields): TableRow {
  const paths = Object.entries(group as Fields);
  return [
    ...paths.map(([path, value]) => [Object.hasOwn(totals, path) ? `group.${path}` : path, value] as const),
    ...Object.entries(totals),
  ];
}

function explanationLines(explanation: Explanation): string[] {
  const { route, drivingIndex, isCovered, order, plan, estimates, advice } = explanation;
  const nodes = [...new Set(plan.map(({ node }) => node))].sort();
  return [
    `route: ${route}`,
    ...(drivingIndex === undefined ? [] : [`index: ${drivingIndex}${isCovered ? ', with no object read' : ''}`]),
    `order: ${order}`,
    `vnodes: ${plan.length}, on ${nodes.join(', ')}`,
    ...estimates.map(({ index, rows, basis }) => `rows in ${index}: ${rows} (${basis})`),
    ...advice.map((sentence) => `advice: ${sentence}`),
  ].map(printable);
}
