export interface QuotaOptions {
  /** A get is one read, and a query one for each row. */
  readonly readsPerSecond?: number | undefined;
  readonly writesPerSecond?: number | undefined;
  /** A call that would wait longer than this to begin fails with `QUOTA_EXCEEDED`. The default is 60,000. */
  readonly maxWaitMs?: number | undefined;
}

/** A limit on speed, shared by every handle that carries it. */
export interface Quota extends QuotaOptions {
  readonly maxWaitMs: number;
}
