import type { Condition } from '../index/condition.js';
import type { Entry } from '../index/entries.js';
import { isCondition } from '../index/expression.js';
import type { Row } from '../index/term.js';
import type { Catalog } from '../metadata/catalog.js';
import { locate } from '../object/address.js';
import type { ScanSpec, Selection } from '../protocol/scan.js';
import type { QueryContext, RowSource } from '../query/context.js';
import { CoverageScan } from '../query/coverage-scan.js';
import type { LookupRoute } from '../query/executor.js';
import type { PlanOptions } from '../query/planner.js';
import type { KeyLookup } from '../query/value-scan.js';
import { AFTER, beyond, EVERYTHING, type Span } from '../util/bytes.js';
import type { Mappings } from './mappings.js';

/** Past this many keys, reading the cover's entries costs less than checking each object. */
const KEYS_MAX = 64;

/** Offers the query executor the lookup indexes that are ready. */
export class LookupQueries implements LookupRoute {
  constructor(
    private readonly catalog: Catalog,
    private readonly mappings: Mappings,
  ) {}

  /** Mappings are exact only on current replicas, and they list a term's keys from the whole ring. */
  serves({ bucket, where, byKey, partitions }: Selection, { consistency, allowPartial }: PlanOptions): boolean {
    if (byKey || !isCondition(where)) return false;
    if (where.onlyTerm === undefined || partitions || allowPartial || consistency !== 'current') return false;
    const index = this.catalog.index(bucket, where.field.bytes);
    return index !== undefined && index.lookup && index.state === 'ready';
  }

  partitionOf(selection: Selection, entry: Entry = entryOf(selection)): number {
    return this.mappings.partitionOf(selection.bucket, entry);
  }

  keysFor(query: QueryContext, { bucket, partitions }: Selection): KeyLookup | undefined {
    const { request, results, now, allowPartial, consistency } = query;
    if (partitions || allowPartial || consistency !== 'current') return undefined;
    return async (entry, countMax) => {
      const read = { bucket, entry, span: EVERYTHING, countMax, reverse: false, now };
      const { keys, more, replica, partition } = await this.mappings.read(request, read);
      results.asked.push({ vnode: replica.vnode, node: replica.node, partitions: [partition] });
      results.entriesRead += keys.length;
      return more ? undefined : keys;
    };
  }

  open(query: QueryContext, spec: ScanSpec, span: Span): RowSource {
    return new LookupScan(this.mappings, query, spec, span);
  }
}

function entryOf({ where }: Selection): Entry {
  const { field, onlyTerm } = where as Condition;
  return `${field.bytes}\0${onlyTerm}`;
}

/** Answers an `eq` query from the term's mappings, on one vnode, and then checks each against its object. */
class LookupScan implements RowSource {
  readonly mark = '';
  #unread: Span | undefined;
  #keysRead = 0;
  #current: CoverageScan | undefined;

  constructor(
    private readonly mappings: Mappings,
    private readonly query: QueryContext,
    private readonly spec: ScanSpec,
    span: Span,
  ) {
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
    const { planner, request, results } = this.query;
    const { selection, now } = this.spec;
    const { bucket, reverse } = selection;
    const { onlyTerm } = selection.where as Condition;
    const prefix = `${onlyTerm}\0`;
    const keySpan = {
      gte: span.gte.slice(prefix.length),
      lt: span.lt.startsWith(prefix) ? span.lt.slice(prefix.length) : AFTER,
    };
    const countMax = Math.min(wanted, KEYS_MAX + 1);
    const read = { bucket, entry: entryOf(selection), span: keySpan, countMax, reverse, now };
    const { keys, more, replica, partition } = await this.mappings.read(request, read);
    results.asked.push({ vnode: replica.vnode, node: replica.node, partitions: [partition] });
    results.entriesRead += keys.length;
    this.#keysRead += keys.length;
    const isPopular = this.#keysRead > KEYS_MAX;
    this.#unread = more && !isPopular ? beyond(span, prefix + keys.at(-1)!, reverse) : undefined;
    if (isPopular) return new CoverageScan(this.query, this.spec, { partitions: undefined, span });
    if (keys.length === 0) return;
    const { length: ringSize } = planner.groupOf(bucket).shards;
    const placed = keys.map((key) => [key, locate(bucket, key, ringSize)] as const);
    const partitions = [...new Set(placed.map(([, at]) => at))];
    const spec = { ...this.spec, selection: { ...selection, keys: placed } };
    return new CoverageScan(this.query, spec, { partitions, span });
  }
}
