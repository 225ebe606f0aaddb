// Validates a history, which may come from a user, before the checks rely on its shape.
import { invalidArgument, show } from '../../util/errors.js';
import type { HistoryEntry, RecordedEvent } from '../history.js';
import { type Fields, isFields } from './paths.js';
import { isByKey } from './query-model.js';
import { bytesOf } from './terms.js';

export type Call = Exclude<HistoryEntry, RecordedEvent>;
/** Whether something holds, and what to say if it does not. */
type Rule = readonly [holds: boolean, demand: string];

const BOUNDS = ['eq', 'prefix', 'gt', 'gte', 'lt', 'lte'];
const TERMS = 'terms are integers in an _int index, and otherwise strings or bytes';
const SIBLINGS = `must be an array of { value, indexes }, with an array of terms for each index; ${TERMS}`;

/**
 * The calls that say something about the data, by id. A call that failed and left no trace may have failed for its
 * arguments, so it is dropped if those are malformed. Anything else that is malformed is refused.
 */
export function callsOf(history: unknown): Map<number, Call> {
  if (!Array.isArray(history)) throw invalidArgument(`a history must be an array, not ${show(history)}`);
  const calls = new Map<number, Call>();
  const positions = new Map<unknown, number>();
  const refuse = (at: number, demand: string): never => {
    throw invalidArgument(`history[${at}]: ${demand}`);
  };
  for (const [at, entry] of (history as unknown[]).entries()) {
    if (!isFields(entry)) return refuse(at, `an entry must be an object, not ${show(entry)}`);
    if (entry.kind === 'event') continue;
    const basic = firstBroken(callRules(entry));
    if (basic) refuse(at, basic);
    if (positions.has(entry.id)) refuse(at, `id ${show(entry.id)} is taken by history[${positions.get(entry.id)}]`);
    positions.set(entry.id, at);
    const demand = firstBroken(RULES[entry.kind as Call['kind']](entry));
    if (demand === undefined) calls.set(entry.id as number, entry as unknown as Call);
    else if (!leftNoTrace(entry)) refuse(at, demand);
  }
  for (const call of calls.values()) {
    const demand = brokenLink(call, calls);
    if (demand && !leftNoTrace(call as unknown as Fields)) refuse(positions.get(call.id)!, demand);
    if (demand) calls.delete(call.id);
  }
  return calls;
}

function firstBroken(rules: readonly Rule[]): string | undefined {
  return rules.find(([holds]) => !holds)?.[1];
}

function leftNoTrace({ kind, outcome, error, siblings, rows }: Fields): boolean {
  if (kind === 'transaction' || kind === 'changes') return false;
  if (kind === 'put' || kind === 'delete') return outcome === 'not-applied';
  return error !== undefined && siblings === undefined && (rows === undefined || every(rows, () => false));
}

function callRules({ kind, id, bucket, start, end, vnodes }: Fields): Rule[] {
  return [
    [
      typeof kind === 'string' && Object.hasOwn(RULES, kind),
      'kind must be put, delete, get, query, transaction, changes, job, index, inspect or event',
    ],
    [Number.isFinite(id), 'id must be a number'],
    [typeof bucket === 'string', 'bucket must be a string'],
    [Number.isFinite(start) && typeof end === 'number', 'start and end must be numbers'],
    [typeof end === 'number' && typeof start === 'number' && start <= end, 'end must not be before start'],
    [vnodes === undefined || every(vnodes, Number.isInteger), 'vnodes must be an array of integers'],
  ];
}

const RULES: Readonly<Record<Call['kind'], (entry: Fields) => Rule[]>> = {
  put: (entry) => [
    ...writeRules(entry),
    [isContent(entry), `indexes must give an array of terms for each index; ${TERMS}`],
  ],
  delete: writeRules,
  get: ({ key, siblings, error }) => [
    keyRule(key),
    [siblings === undefined ? error !== undefined : every(siblings, isContent), `siblings ${SIBLINGS}`],
  ],
  query: queryRules,
  transaction: ({ outcome }) => [outcomeRule(outcome)],
  changes: ({ changes, since }) => [
    [every(changes, isChange), 'changes must be an array of { key, deleted, at }'],
    [isAmong(since, undefined, 'unknown') || isFields(since), "since must be { call, count } or 'unknown'"],
  ],
  job: ({ query }) => [[isFields(query), 'query must be an object']],
  index: ({ index, path }) => [
    [typeof index === 'string' && (path === undefined || typeof path === 'string'), 'index and path must be strings'],
  ],
  inspect: ({ key, copies }) => [
    keyRule(key),
    [every(copies, isCopy), 'copies must be an array of { vnode, node, primary, siblings, entries }'],
  ],
};

function keyRule(key: unknown): Rule {
  return [isKey(key), 'key must be a string or bytes'];
}

function outcomeRule(outcome: unknown): Rule {
  return [
    isAmong(outcome, 'acknowledged', 'not-applied', 'unknown'),
    'outcome must be acknowledged, not-applied or unknown',
  ];
}

function writeRules({ key, outcome, allowMult, condition }: Fields): Rule[] {
  return [
    keyRule(key),
    outcomeRule(outcome),
    [isAmong(allowMult, undefined, true, false, 'unknown'), "allowMult must be a boolean or 'unknown'"],
    [isAmong(condition, undefined, 'ifAbsent', 'ifUnchanged'), 'condition must be ifAbsent or ifUnchanged'],
  ];
}

function queryRules({ query, rows, count, error }: Fields): Rule[] {
  if (!isFields(query)) return [[false, 'query must be an object with an index']];
  const { index = '$key', limit, filter, where, sort, compute, keys, partitions } = query;
  const isScan = (filter ?? where ?? sort ?? compute ?? keys ?? partitions) !== undefined;
  const hasTerms =
    'index' in query && typeof index === 'string' && !isByKey(query) && index.toLowerCase() !== '$bucket';
  const isRow = (row: unknown): boolean => isFields(row) && isKey(row.key) && (!hasTerms || isTerm(index, row.term));
  return [
    ...conditionRules(isScan ? { index: '$key', ...query } : query),
    [limit === undefined || (Number.isInteger(limit) && Number(limit) > 0), 'limit must be a positive integer'],
    [
      (filter === undefined || isFields(filter)) && (keys === undefined || every(keys, isKey)),
      'filter must be an object, and keys an array of keys',
    ],
    [
      [where, compute].every((part) => part === undefined || isFields(part)) &&
        (sort === undefined || isFields(sort) || every(sort, Array.isArray)),
      'where, sort and compute must be objects',
    ],
    [partitions === undefined || every(partitions, Number.isInteger), 'partitions must be an array of integers'],
    [
      rows === undefined ? error !== undefined || Number.isInteger(count) : every(rows, isRow),
      `rows must be an array of { term, key }; ${TERMS}`,
    ],
  ];
}

function conditionRules(query: unknown): Rule[] {
  const parts = isFields(query) && (query.and ?? query.or ?? (query.not && [query.not]));
  if (Array.isArray(parts)) return parts.flatMap(conditionRules);
  if (!isFields(query) || typeof query.index !== 'string') return [[false, 'query must be an object with an index']];
  const { index, termRegex } = query;
  const isBound = (name: string): boolean => query[name] === undefined || isTerm(index, query[name]);
  return [
    [index.toLowerCase() === '$bucket' || BOUNDS.every(isBound), `the query's bounds must be terms; ${TERMS}`],
    [termRegex === undefined || typeof termRegex === 'string', 'termRegex must be a string'],
  ];
}

function brokenLink(call: Call, calls: ReadonlyMap<number, Call>): string | undefined {
  if (call.transaction !== undefined && calls.get(call.transaction)?.kind !== 'transaction')
    return 'transaction must be the id of a transaction';
  if (call.kind === 'changes' && typeof call.since === 'object') {
    const [earlier, { count }] = [calls.get(call.since.call), call.since];
    const isSound = earlier?.kind === 'changes' && earlier.bucket === call.bucket && earlier.start < call.start;
    return isSound && earlier.changes[count - 1]
      ? undefined
      : 'since must name a change of an earlier call on the same bucket';
  }
  if (call.kind === 'query' && call.continues !== undefined) {
    const page = calls.get(call.continues);
    const isSound = page?.kind === 'query' && page.bucket === call.bucket && page.rows && page.start < call.start;
    return isSound ? undefined : 'continues must be the id of an earlier page from the same bucket';
  }
  if ((call.kind !== 'put' && call.kind !== 'delete') || call.contextFrom === undefined) return undefined;
  const source = calls.get(call.contextFrom);
  const isSound =
    (source?.kind === 'get' || source?.kind === 'put') &&
    source !== call &&
    source.bucket === call.bucket &&
    bytesOf(source.key) === bytesOf(call.key);
  return isSound ? undefined : 'contextFrom must be the id of another get or put of the same key';
}

function isAmong(given: unknown, ...allowed: unknown[]): boolean {
  return allowed.includes(given);
}

function every(given: unknown, passes: (item: unknown) => boolean): boolean {
  return Array.isArray(given) && given.findIndex((item) => !passes(item)) < 0;
}

function isKey(given: unknown): boolean {
  return typeof given === 'string' || given instanceof Uint8Array;
}

function isTerm(index: string, given: unknown): boolean {
  return /_int$/i.test(index) ? typeof given === 'bigint' || Number.isInteger(given) : isKey(given);
}

function isContent(given: unknown): boolean {
  if (!isFields(given) || !isFields(given.indexes)) return false;
  return Object.entries(given.indexes).every(([index, terms]) => every(terms, (term) => isTerm(index, term)));
}

function isChange(given: unknown): boolean {
  if (!isFields(given) || !isKey(given.key) || typeof given.deleted !== 'boolean') return false;
  return Number.isFinite(given.at) && (given.values === undefined || Array.isArray(given.values));
}

function isCopy(given: unknown): boolean {
  const isEntry = (entry: unknown): boolean =>
    isFields(entry) && typeof entry.index === 'string' && isTerm(entry.index, entry.term);
  return (
    isFields(given) &&
    Number.isInteger(given.vnode) &&
    typeof given.node === 'string' &&
    typeof given.primary === 'boolean' &&
    every(given.siblings, isContent) &&
    every(given.entries, isEntry)
  );
}
