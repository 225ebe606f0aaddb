// What a run leaves behind, and all that the checker knows. This file imports nothing from the store.

/** A string stands for its UTF-8 bytes. */
export type RecordedKey = string | Uint8Array;
export type RecordedTerm = string | Uint8Array | number | bigint;
/** Index names in lower case, each with all of its terms. */
export type RecordedIndexes = Readonly<Record<string, readonly RecordedTerm[]>>;

export interface RecordedCall {
  /** Unique within the history. */
  readonly id: number;
  /** Any name that tells one bucket from another. */
  readonly bucket: string;
  /** Any numbers that order the calls: one that ended before another began has `end` below the other's `start`. */
  readonly start: number;
  readonly end: number;
  /** For reports only. */
  readonly startMs?: number;
  readonly endMs?: number;
  /** The error's code, if the call failed. */
  readonly error?: string;
  /** For a get, put or delete, the id of the run of a transaction that it is part of. */
  readonly transaction?: number;
}

export interface RecordedContent {
  readonly value: unknown;
  readonly indexes: RecordedIndexes;
}

interface RecordedWrite extends RecordedCall {
  readonly key: RecordedKey;
  readonly outcome: 'acknowledged' | 'not-applied' | 'unknown';
  /** Whether the bucket kept siblings: `'unknown'` if that was changed during the call. The default is false. */
  readonly allowMult?: boolean | 'unknown';
  /** The id of the get or put whose context it carried, as `context` or as `ifUnchanged`. */
  readonly contextFrom?: number;
  /** The key's partition, for judging queries that name some. */
  readonly partition?: number;
  readonly condition?: 'ifAbsent' | 'ifUnchanged';
  /** The filter that the stored object had to pass. */
  readonly if?: RecordedQueryShape['filter'];
}

/** What an update or an `updateWhere` was asked to do. */
export interface RecordedChange {
  readonly $inc?: Readonly<Record<string, number>>;
  readonly $set?: Readonly<Record<string, unknown>>;
  readonly $unset?: readonly string[];
  readonly $min?: Readonly<Record<string, unknown>>;
  readonly $max?: Readonly<Record<string, unknown>>;
  readonly $push?: Readonly<Record<string, unknown>>;
  readonly $addToSet?: Readonly<Record<string, unknown>>;
  readonly $pull?: Readonly<Record<string, unknown>>;
  /** For an update by function, in place of the operators: each value that it was given, with what it returned. */
  readonly transformed?: readonly (readonly [before: unknown, after: unknown])[];
  /** Each value that the handle's `indexes` function was given, with what it returned. */
  readonly derived?: readonly (readonly [value: unknown, indexes: RecordedIndexes])[];
  readonly addIndexes?: RecordedIndexes;
  readonly removeIndexes?: RecordedIndexes;
  readonly clearIndexes?: readonly string[];
  readonly upsert?: unknown;
  /** Null removes the expiry. If this is absent, the object keeps its own, and an upsert takes the put's `ttlMs`. */
  readonly ttlMs?: number | null;
}

export interface RecordedPut extends RecordedWrite, RecordedContent {
  readonly kind: 'put';
  /** How long the object lasts once applied, or else when it expires. Both need `startMs` and `endMs`. */
  readonly ttlMs?: number;
  readonly expiresAtMs?: number;
  /** The put carried a context and no TTL, so it takes the expiry of what it replaces. */
  readonly keepsExpiry?: boolean;
  /** The object has an expiry, and the history does not say which. */
  readonly mayExpire?: boolean;
  /** An update is a put that has this. If it was acknowledged, its value, indexes and `expires` are what it returned. */
  readonly update?: RecordedChange;
  readonly expires?: boolean;
  /** The put's value and indexes are unknown. Unless it has `update`, reads that could show them are not judged. */
  readonly isOpaque?: boolean;
  /** For a put that a unique index refused, the key that was said to hold the term. */
  readonly holder?: RecordedKey;
  /** Short for an `update` that is an `$inc` of these fields, from 0. */
  readonly increments?: Readonly<Record<string, number>>;
}

/** An `updateWhere` or `deleteWhere`. It is acknowledged once it has run to its end. */
export interface RecordedJob extends RecordedCall, Pick<RecordedPut, 'outcome' | 'update' | 'increments'> {
  readonly kind: 'job';
  readonly query: RecordedQueryShape;
  readonly deletes?: boolean;
  /** How many objects the job says that it changed. Leave it out if the job was interrupted. */
  readonly changed?: number;
}

/** A `createIndex`, acknowledged once its build has ended, or with `drops` a `dropIndex`. */
export interface RecordedDeclaration extends RecordedCall, Pick<RecordedPut, 'outcome'> {
  readonly kind: 'index';
  readonly index: string;
  readonly path?: string;
  /** For a field index, the paths of its keys. */
  readonly keys?: readonly string[];
  readonly unique?: boolean;
  readonly drops?: boolean;
  /** When the call itself returned, on the scale of `start` and `end`. */
  readonly declaredAt?: number;
}

export interface RecordedDelete extends RecordedWrite {
  readonly kind: 'delete';
}

export interface RecordedGet extends RecordedCall {
  readonly kind: 'get';
  readonly key: RecordedKey;
  /** For reports only: every read is judged as if it had asked for `'current'`. */
  readonly consistency?: string;
  /** Empty for a missing key. Absent if the call failed. */
  readonly siblings?: readonly RecordedContent[];
  /** For each sibling, whether it has an expiry. */
  readonly expires?: readonly boolean[];
  readonly generation?: number;
  /** The key's primaries at the time. */
  readonly vnodes?: readonly number[];
}

/**
 * One run of a transaction's function, with its commit. Its `bucket` is empty. Its parts are its reads of keys that it had
 * not written, and its last write of each key, which has the run's outcome. A run that was retried is `'not-applied'`.
 */
export interface RecordedTransaction extends RecordedCall, Pick<RecordedPut, 'outcome'> {
  readonly kind: 'transaction';
}

/** One change that a feed gave. */
export interface RecordedFeedChange {
  readonly key: RecordedKey;
  readonly deleted: boolean;
  /** If the call asked for whole values, those of the key's siblings. */
  readonly values?: readonly unknown[];
  /** When it arrived, on the scale of `start` and `end`. */
  readonly at: number;
  readonly atMs?: number;
}

/** A call of `changes`, with what it gave before it ended. */
export interface RecordedFeed extends RecordedCall {
  readonly kind: 'changes';
  /** The call that gave its cursor, and how many changes that call had then given. Absent if it had no cursor. */
  readonly since?: { readonly call: number; readonly count: number } | 'unknown';
  readonly live?: boolean;
  readonly changes: readonly RecordedFeedChange[];
  /** The call ended because there were no more changes. */
  readonly isComplete?: boolean;
}

/** What each copy of a key held once the cluster had healed and all calls had ended. */
export interface RecordedInspection extends RecordedCall {
  readonly kind: 'inspect';
  readonly key: RecordedKey;
  readonly copies: readonly {
    readonly vnode: number;
    readonly node: string;
    readonly primary: boolean;
    readonly siblings: readonly RecordedContent[];
    readonly entries: readonly { readonly index: string; readonly term: RecordedTerm }[];
  }[];
}

/** Something that happened to the cluster. The checker ignores these. */
export interface RecordedEvent {
  readonly kind: 'event';
  /** `fault`: one in force. `down`: a node stopped or crashed. `ring`: the owners, at first and after each change. */
  readonly topic: 'fault' | 'down' | 'ring' | 'transfer' | 'cluster' | 'phase';
  readonly label: string;
  readonly nodes: readonly string[];
  readonly startMs: number;
  readonly endMs: number;
  readonly owners?: readonly string[];
  readonly hits?: number;
}

export type HistoryEntry =
  | RecordedPut
  | RecordedDelete
  | RecordedGet
  | RecordedQuery
  | RecordedTransaction
  | RecordedFeed
  | RecordedJob
  | RecordedDeclaration
  | RecordedInspection
  | RecordedEvent;
export type History = readonly HistoryEntry[];

export type AnomalyKind =
  | 'missing-row'
  | 'ghost-row'
  | 'duplicate-row'
  | 'misordered-row'
  | 'wrong-count'
  | 'stale-get'
  | 'lost-write'
  | 'resurrected-key'
  | 'not-linearizable'
  | 'broken-condition'
  | 'broken-unique'
  | 'lost-update'
  | 'repeated-update'
  | 'not-serializable'
  | 'not-atomic'
  | 'missing-change'
  | 'ghost-change'
  | 'misordered-change'
  | 'entry-mismatch'
  | 'diverged-replicas'
  /** Only from the simulator: a call failed, or the cluster did not settle, although every fault was healed. */
  | 'unavailable'
  /** Only from seeded runs: the settled cluster holds something that it should have cleared away. */
  | 'leftover'
  /** Only from seeded runs: a documented behaviour failed, such as an error's code or a job's pace. */
  | 'broken-promise';

export interface Anomaly {
  readonly kind: AnomalyKind;
  readonly message: string;
  readonly bucket?: string;
  readonly key?: RecordedKey;
  /** The ids of the calls involved, with the one that showed it first. */
  readonly calls: readonly number[];
  readonly vnodes: readonly number[];
}

export interface RecordedCondition {
  readonly index: string;
  readonly eq?: RecordedTerm;
  readonly prefix?: RecordedTerm;
  readonly gt?: RecordedTerm;
  readonly gte?: RecordedTerm;
  readonly lt?: RecordedTerm;
  readonly lte?: RecordedTerm;
  readonly termRegex?: string;
}

/** A query as it was given. */
export interface RecordedQueryShape extends Partial<RecordedCondition> {
  /** The conditions on a `_geo` index, as GeoJSON or positions. */
  readonly within?: unknown;
  readonly near?: unknown;
  readonly nearest?: unknown;
  readonly meters?: number;
  readonly contains?: unknown;
  readonly and?: readonly RecordedQueryShape[];
  readonly or?: readonly RecordedQueryShape[];
  readonly not?: RecordedQueryShape;
  readonly filter?: Readonly<Record<string, unknown>>;
  readonly where?: Readonly<Record<string, unknown>>;
  readonly sort?: Readonly<Record<string, number>> | readonly (readonly [path: string, direction: number])[];
  readonly caseless?: boolean;
  readonly groupBy?: readonly string[];
  readonly compute?: Readonly<Record<string, Readonly<Record<string, unknown>>>>;
  readonly keys?: readonly RecordedKey[];
  readonly partitions?: readonly number[];
  readonly distinct?: boolean;
  readonly values?: boolean | readonly string[];
  readonly order?: 'sorted' | 'any';
  readonly reverse?: boolean;
  readonly limit?: number;
}

export interface RecordedRow {
  /** Absent where the query joins conditions. */
  readonly term?: RecordedTerm;
  readonly key: RecordedKey;
  /** If the query asked for `values`, the values of the key's siblings, in full or projected. */
  readonly values?: readonly unknown[];
}

/** A page, a count, or what a stream gave before it ended. */
export interface RecordedQuery extends RecordedCall {
  readonly kind: 'query';
  readonly query: RecordedQueryShape;
  /** For a count, in place of `rows`. */
  readonly count?: number;
  /** For `countByTerm`, the parts of `count`. */
  readonly termCounts?: readonly { readonly term: RecordedTerm; readonly count: number }[];
  /** For `aggregate`, its results. `count` is then how many there are. */
  readonly groups?: readonly Readonly<Record<string, unknown>>[];
  /** For `indexStats`, whose entries are in `count`. */
  readonly distinctTerms?: number;
  /** The id of the page whose continuation it carried. */
  readonly continues?: number;
  /** Absent if the call failed before any row. */
  readonly rows?: readonly RecordedRow[];
  /** False if the page claims to have reached the end. If true, it vouches only for the rows up to its last. */
  readonly hasMore?: boolean;
  /** The query was allowed to leave rows out, and said that it might have. */
  readonly isPartial?: boolean;
  readonly vnodes?: readonly number[];
}
