export interface JobResult {
  /** Objects that met the condition under their lock, and those of them that were written. */
  readonly matched: number;
  readonly changed: number;
}

export interface JobProgress extends JobResult {
  /** `'interrupted'`: it used a function, and its process ended. */
  readonly state: 'running' | 'done' | 'failed' | 'cancelled' | 'interrupted';
  /** Objects that it could not change. */
  readonly failed: number;
}

/** Work that goes on in the background, through outages and ring changes. */
export interface Job {
  readonly id: number;
  readonly kind: 'createIndex' | 'dropIndex' | 'updateWhere' | 'deleteWhere' | 'fillFeed' | 'dropFeed';
  readonly type: string;
  readonly bucket: string;
  /** Rejects with `ABORTED` if it is cancelled or was interrupted, `CLOSED` on close, or with `failedKeys`. */
  readonly done: Promise<JobResult>;
  progress(): JobProgress;
  /** Resolves once it has stopped. What it has changed stays changed. */
  cancel(): Promise<void>;
}
