import { AsyncLocalStorage } from 'node:async_hooks';
import type { ObjectId } from '../object/address.js';
import type { RequestContext } from '../rpc/request.js';
import type { Counters } from '../runtime/telemetry.js';
import { isTransient, RingdexError } from '../util/errors.js';
import { limits } from '../util/limits.js';
import type { Committer } from './committer.js';
import { TransactionRun } from './run.js';
import { Workspace, type WorkspaceDeps } from './workspace.js';

/** Runs transactions: it calls the function until a run commits. The first run is optimistic, and later ones hold locks. */
export class Transactions {
  /** Names the run whose function is being executed. */
  readonly #current = new AsyncLocalStorage<TransactionRun>();
  #functions = 0;

  constructor(
    private readonly deps: WorkspaceDeps,
    private readonly committer: Committer,
    private readonly counters: Pick<Counters, 'transactionRetries'>,
  ) {}

  /**
   * Resolves to what the function returned or threw, and rejects only with the transaction's own errors. `idleMsMax` bounds
   * the time that the function spends on things other than the store, over all its runs.
   */
  async run<Result>(
    request: RequestContext,
    idleMsMax: number,
    work: (run: TransactionRun) => Result,
  ): Promise<PromiseSettledResult<Awaited<Result>>> {
    if (this.#current.getStore()?.isOpen)
      throw new RingdexError('UNSUPPORTED', 'transactions cannot be nested: pass tx to the inner code instead');
    const needed = new Set<ObjectId>();
    for (let idleMsLeft = idleMsMax, runs = 1; ; runs++) {
      request.checkAborted();
      const workspace = new Workspace(this.deps, request);
      const run = new TransactionRun(workspace);
      try {
        if (runs > 1) await workspace.holds.hold(needed);
        const outcome = await this.#play(request, run, idleMsLeft, work).catch((error: unknown) => {
          throw runs > 1 && isTransient(error) && !workspace.isReading ? starved(request, runs, error) : error;
        });
        if (!workspace.hasLost && (outcome.status === 'rejected' || (await this.committer.commit(request, workspace))))
          return outcome;
      } finally {
        workspace.end();
      }
      if (needed.size > limits.transactionKeysMax) needed.clear();
      for (const id of workspace.ids) needed.add(id);
      idleMsLeft -= run.idleMs;
      this.counters.transactionRetries += 1;
      if (request.leftMs <= 0) throw starved(request, runs);
    }
  }

  /** In Node 20, an `AsyncLocalStorage` slows every promise of the process, so it is on only while a function runs. */
  async #play<Result>(
    request: RequestContext,
    run: TransactionRun,
    idleMsMax: number,
    work: (run: TransactionRun) => Result,
  ): Promise<PromiseSettledResult<Awaited<Result>>> {
    this.#functions += 1;
    try {
      return await run.play(request, idleMsMax, () => this.#current.run(run, work, run));
    } finally {
      if (--this.#functions === 0) this.#current.disable();
    }
  }
}

function starved(request: RequestContext, runs: number, cause?: RingdexError): RingdexError {
  const problem = `the transaction did not commit within ${request.timeoutMs} ms, in ${runs} runs: its keys keep being written`;
  return new RingdexError('TIMEOUT', `${problem}, so keep its function short, and write them only through tx`, {
    cause,
  });
}
