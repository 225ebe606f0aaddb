import type { Control } from '../metadata/store.js';
import type { Condition } from '../index/condition.js';
import { isCondition } from '../index/expression.js';
import { beyond, type Row, type Span } from '../util/span.js';
import { readMappings } from './mappings.js';
import { locate } from '../object/address.js';
import type { ScanSpec, Selection } from '../protocol/scan.js';
import { AFTER } from '../util/bytes.js';
import type { QueryContext, RowSource } from '../query/context.js';
import { CoverageScan } from '../query/coverage-scan.js';

/** Past this many keys, reading the cover's entries costs less than checking each object. */
const KEYS_MAX = 64;

/** Whether a lookup index can answer. Its mappings are exact only on current replicas, and are of the whole ring. */
export function hasLookup(
  { catalog }: Control,
  selection: Selection,
  { consistency, allowPartial }: Pick<QueryContext, 'consistency' | 'allowPartial'>,
): boolean {
  const { bucket, where, partitions } = selection;
  if (!isCondition(where) || where.onlyTerm === undefined || partitions || allowPartial || consistency !== 'current')
    return false;
  return catalog
    .settings(bucket)
    .indexes.some(({ field, lookup, state }) => lookup && state === 'ready' && field === where.field.bytes);
}

/** Answers an `eq` query from the term's mappings, on one vnode, and then has the keys' own vnodes bear them out. */
export class Lookup implements RowSource {
  readonly mark = '';
  readonly #inquiry: QueryContext;
  readonly #spec: ScanSpec;
  #unread: Span | undefined;
  #keysRead = 0;
  #current: CoverageScan | undefined;

  constructor(inquiry: QueryContext, spec: ScanSpec, span: Span) {
    this.#inquiry = inquiry;
    this.#spec = spec;
    this.#unread = span;
  }

  get isDone(): boolean {
    return !this.#unread && (this.#current?.isDone ?? true);
  }

  async next(wanted: number): Promise<Row[]> {
    if (this.#current?.isDone ?? true) this.#current = await this.#advance(this.#unread!, wanted);
    return (await this.#current?.next(wanted)) ?? [];
  }

  async #advance(span: Span, wanted: number): Promise<CoverageScan | undefined> {
    const { call, results } = this.#inquiry;
    const { selection, now } = this.#spec;
    const { bucket, reverse } = selection;
    const { field, onlyTerm } = selection.where as Condition;
    const prefix = `${onlyTerm}\0`;
    const keySpan = {
      gte: span.gte.slice(prefix.length),
      lt: span.lt.startsWith(prefix) ? span.lt.slice(prefix.length) : AFTER,
    };
    const countMax = Math.min(wanted, KEYS_MAX + 1);
    const { keys, more, replica, partition } = await readMappings(call, {
      bucket,
      entry: `${field.bytes}\0${onlyTerm}`,
      span: keySpan,
      countMax,
      reverse,
      now,
    });
    results.asked.push({ vnode: replica.vnode, node: replica.node, partitions: [partition] });
    results.entriesRead += keys.length;
    this.#keysRead += keys.length;
    const isPopular = this.#keysRead > KEYS_MAX;
    this.#unread = more && !isPopular ? beyond(span, prefix + keys.at(-1)!, reverse) : undefined;
    if (isPopular) return new CoverageScan(this.#inquiry, this.#spec, { partitions: undefined, span });
    if (keys.length === 0) return;
    const placed = keys.map((key) => [key, locate(bucket, key, call.control.placement.ringSize)] as const);
    const partitions = [...new Set(placed.map(([, at]) => at))];
    return new CoverageScan(
      this.#inquiry,
      { ...this.#spec, selection: { ...selection, keys: placed } },
      { partitions, span },
    );
  }
}
