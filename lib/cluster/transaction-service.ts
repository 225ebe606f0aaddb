import type { SharedQuota } from '../rpc/quota.js';
import type { Requests, RequestSettings } from '../rpc/request.js';
import type { Clock } from '../runtime/runtime.js';
import type { TransactionRun } from '../transactions/run.js';
import type { Transactions } from '../transactions/transactions.js';
import { ignoreFailure } from '../util/errors.js';
import type { Meter } from './metrics.js';

/** Charges a handle's quota for one key. */
export type Charge = (quota: SharedQuota | undefined, kind: 'reads' | 'writes') => void;

/** Serves clients' transactions: it bounds them, times them, and holds them to their handles' quotas. */
export class TransactionService {
  constructor(
    private readonly clock: Clock,
    private readonly requests: Requests,
    private readonly transactions: Transactions,
    private readonly meter: Meter,
  ) {}

  /** Resolves to what the function returned or threw. */
  async run<Result>(
    options: RequestSettings,
    work: (run: TransactionRun, charge: Charge) => Result,
  ): Promise<PromiseSettledResult<Awaited<Result>>> {
    const request = this.requests.beginForClient(options);
    const startedAt = this.clock.elapsed();
    // A bound that the caller gave covers the function's own time already.
    const idleMsMax = options.timeoutMs === undefined ? request.timeoutMs : Infinity;
    const debts: Promise<void>[] = [];
    const admitted = { reads: new Set<SharedQuota>(), writes: new Set<SharedQuota>() };
    // A run may be holding locks, so it waits for its quotas only when the transaction has ended.
    const charge: Charge = (quota, kind) => {
      if (!quota) return;
      if (!admitted[kind].has(quota)) quota.admit(kind);
      admitted[kind].add(quota);
      debts.push(quota.spend(kind, 1, request.fork()).catch(ignoreFailure));
    };
    try {
      const outcome = await this.transactions.run(request, idleMsMax, (run) => work(run, charge));
      if (debts.length > 0) await Promise.all(debts);
      this.meter.record(
        'transaction',
        NO_NAMES,
        startedAt,
        outcome.status === 'rejected' ? (outcome.reason ?? null) : undefined,
      );
      return outcome;
    } catch (error) {
      this.meter.record('transaction', NO_NAMES, startedAt, error);
      throw error;
    }
  }
}

/** A transaction belongs to no one bucket. */
const NO_NAMES = { type: '', bucket: '' };
