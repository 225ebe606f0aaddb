import type { Entry } from '../index/entries.js';
import { keyOf, type Row } from '../index/term.js';
import { locate } from '../object/address.js';
import type { ScanSpec } from '../protocol/scan.js';
import { type ByteString, EVERYTHING } from '../util/bytes.js';
import type { QueryContext, RowSource } from './context.js';
import { CoverageScan } from './coverage-scan.js';

/** Past this many keys, reading the cover's entries costs less than checking each object. */
const LOOKUP_KEYS_MAX = 64;
const FETCH_ROWS_MAX = 1024;

/** Reads the keys that a lookup index lists for an entry. It resolves to undefined if they are more than `countMax`. */
export type KeyLookup = (entry: Entry, countMax: number) => Promise<ByteString[] | undefined>;

/**
 * Reads a query that an `AccessPlanner` plans. Vnodes send more rows than the merge will use, and so mostly without their
 * objects. This fetches the objects of the rows that are given out, and drops any row that has gone meanwhile.
 */
export class ValueScan implements RowSource {
  #source: RowSource | undefined;
  /** Rows that the source has given, and that wait for objects. */
  #pending: Row[] = [];
  #fetch: { readonly scan: CoverageScan; readonly last: Row } | undefined;

  constructor(
    private readonly query: QueryContext,
    private readonly spec: ScanSpec,
    private readonly open: (spec: ScanSpec) => RowSource,
    private readonly lookUp: KeyLookup | undefined,
  ) {}

  get isDone(): boolean {
    return this.#source?.isDone === true && this.#pending.length === 0;
  }

  get mark(): string {
    return this.#source?.mark ?? '';
  }

  async next(wanted: number): Promise<Row[]> {
    this.#source ??= this.open(await this.#narrowed());
    // A lookup that lists no key leaves nothing to read.
    if (this.isDone) return [];
    if (this.spec.output !== 'objects') return this.#source.next(wanted);
    const { objects } = this.query.results;
    if (this.#pending.length === 0) this.#pending = await this.#source.next(wanted);
    this.#fetch ??= this.#beginFetch();
    if (!this.#fetch) return this.#pending.splice(0, FETCH_ROWS_MAX);
    const { scan, last } = this.#fetch;
    const fetched = await scan.next(wanted);
    if (scan.isDone) this.#fetch = undefined;
    const end = this.#pending.indexOf((scan.isDone ? last : fetched.at(-1))!) + 1;
    return this.#pending.splice(0, end).filter((row) => objects.has(row));
  }

  /** The spec, held to the few keys that a lookup index lists, if one serves the query. */
  async #narrowed(): Promise<ScanSpec> {
    const { accessPlanner } = this.query;
    const { plan } = accessPlanner!;
    const keys = plan?.route.lookup && (await this.lookUp?.(plan.route.lookup, LOOKUP_KEYS_MAX));
    if (!keys || !accessPlanner!.isSound(plan)) return this.spec;
    const placed = keys.map((key) => [key, this.#partitionOf(key)] as const);
    return { ...this.spec, selection: { ...this.spec.selection, keys: placed, partitions: partitionsIn(placed) } };
  }

  #beginFetch(): { scan: CoverageScan; last: Row } | undefined {
    const rows = this.#pending.slice(0, FETCH_ROWS_MAX);
    const bare = rows.filter((row) => !this.query.results.objects.has(row));
    if (bare.length === 0) return undefined;
    const listed = bare.map((row) => [row, this.#partitionOf(keyOf(row))] as const);
    const range = { partitions: partitionsIn(listed), span: EVERYTHING };
    return { scan: new CoverageScan(this.query, { ...this.spec, listed }, range), last: rows.at(-1)! };
  }

  #partitionOf(key: ByteString): number {
    const { bucket } = this.spec.selection;
    return locate(bucket, key, this.query.planner.groupOf(bucket).shards.length);
  }
}

function partitionsIn(placed: readonly (readonly [unknown, number])[]): number[] {
  return [...new Set(placed.map(([, partition]) => partition))].sort((a, b) => a - b);
}
