import type { Cluster } from 'ringdex';

/** One stored object. The value is 200 bytes as JSON, and each other field is one index term. */
export interface Item {
  readonly key: string;
  readonly value: { readonly text: string };
  readonly unique: string;
  /** Shared by about 100 items. */
  readonly group: string;
  /** A non-negative integer, different for each item. */
  readonly rank: number;
}

export interface Row {
  readonly term: unknown;
  readonly key: string;
}

/** An open store under measurement. Every query answers in (term, key) order. */
export interface Subject {
  /** If it is ringdex in this process. */
  readonly cluster?: Cluster;
  /** Each writer puts one item at a time, and waits for its acknowledgement. */
  load(items: readonly Item[], writers: number): Promise<void>;
  byUnique(term: string): Promise<readonly Row[]>;
  byGroup(term: string): Promise<readonly Row[]>;
  /** The first `limit` rows with rank >= `from`. */
  page(from: number, limit: number): Promise<readonly Row[]>;
  /** Every row with rank in [from, to). */
  range(from: number, to: number): Promise<readonly Row[]>;
  close(): Promise<void>;
}

export interface SubjectKind {
  readonly name: string;
  open(options: OpenOptions): Promise<Subject>;
}

export interface OpenOptions {
  readonly dir: string;
  /** Whether a put is acknowledged only after an fsync. */
  readonly sync: boolean;
  readonly writers: number;
  /** For ringdex, in place of its defaults. */
  readonly ringSize?: number;
  readonly nVal?: number;
}

/** Puts every item once, with `writers` puts in flight. */
export async function runWriters<Each>(
  items: readonly Each[],
  writers: number,
  put: (item: Each) => Promise<unknown>,
): Promise<void> {
  const shared = items.values();
  const write = async (): Promise<void> => {
    for (const item of shared) await put(item);
  };
  await Promise.all(Array.from({ length: writers }, write));
}
