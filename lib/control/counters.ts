/** Running totals since the cluster was opened. */
export interface Counters {
  /** Rounds of a query in which part of the plan failed and was made again. */
  replans: number;
  /** Acknowledged writes that a fallback stored. */
  fallbackWrites: number;
  /** Folds that went on from where an earlier one was interrupted. */
  resumedHandoffs: number;
  /** Late messages that a node refused. */
  refusedEpochs: number;
  /** Times that a replica gained a place in a holder set by a sync. */
  promotions: number;
  /** Gets that met a stale copy. */
  readRepairs: number;
  /** Writes in doubt that a read met, and stored again on a quorum before showing them. */
  settledWrites: number;
  storesLost: number;
}

export function newCounters(): Counters {
  return {
    replans: 0,
    fallbackWrites: 0,
    resumedHandoffs: 0,
    refusedEpochs: 0,
    promotions: 0,
    readRepairs: 0,
    settledWrites: 0,
    storesLost: 0,
  };
}
