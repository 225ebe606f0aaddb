export interface Settings {
  /** The size of the standard workload. Other suites scale in proportion. */
  readonly objects: number;
  readonly seed: number;
  /** The directory of another build of ringdex, for the suites that can run beside one. */
  readonly against: string | undefined;
  /** Lends a new empty directory for the duration of `use`. */
  readonly withDirectory: <T>(use: (dir: string) => Promise<T>) => Promise<T>;
}

/** Maps each column's heading, which names its unit, to a cell. */
export type TableRow = Readonly<Record<string, string | number>>;

export interface Table {
  readonly title: string;
  readonly rows: readonly TableRow[];
}

/** Measures one thing. It rejects if a subject gives a wrong answer. */
export type Suite = (settings: Settings) => Promise<Table[]>;
