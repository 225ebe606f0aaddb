import type { IndexDeclaration } from '../index/declaration.js';
import type { IndexState } from '../metadata/format.js';
import type { Address } from '../object/address.js';
import type { WriteContext } from '../object/change.js';
import type { Compose, Intent } from '../object/intent.js';
import type { MaybeObject, SeqNo } from '../object/record.js';
import type { RequestContext } from '../rpc/request.js';
import { ignoreFailure, withOutcome } from '../util/errors.js';
import type { Successor } from './feed-writes.js';
import type { IndexedChange } from './index-upkeep.js';
import type { Durability } from './quorum.js';
import type { Read } from './read.js';
import type { Renewals } from './renewals.js';

/** What was known of the stored object when a write was decided. */
export interface WriteBasis {
  /** What a replica gave. `stored` is later if a doubt has been resolved since. */
  readonly read?: Read | undefined;
  /** The version that was read, which may be a tombstone or have expired. */
  readonly stored: MaybeObject;
  readonly live: MaybeObject;
  /** The latest expiry that a refusal would show, or 0. */
  readonly expiredAt: number;
  /** Whether `live` came from a current replica. */
  readonly isExact: boolean;
  /** Whether a failed write may have left the replicas holding different versions. */
  readonly isInDoubt: boolean;
}

/** A write that holds its key's lock, on its way through the pipeline. */
export class PendingWrite {
  /** Settles with the version that was stored, or with undefined if the intent chose to write nothing. */
  readonly done: Promise<MaybeObject>;
  basis: WriteBasis = { stored: undefined, live: undefined, expiredAt: 0, isExact: false, isInDoubt: false };
  #compose: Compose | undefined;
  #next: MaybeObject;
  #endRenewal: (() => void) | undefined;
  #resolve!: (stored: MaybeObject) => void;
  #reject!: (error: unknown) => void;
  #hasEnded = false;

  constructor(
    readonly request: RequestContext,
    readonly address: Address,
    readonly intent: Intent,
    readonly durability: Durability,
  ) {
    this.done = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  /** Runs the intent, and returns whether there is something to store. If not, the write has ended. */
  decide(basis: WriteBasis, context: WriteContext, renewals: Renewals): boolean {
    this.basis = basis;
    try {
      this.#compose = this.intent.decide(basis.live, context, basis.stored);
      if (this.#compose) this.#endRenewal = renewals.begin(this.address, basis.live);
      else this.succeed();
    } catch (error) {
      this.fail(error, false);
    }
    return !this.#hasEnded;
  }

  /** The change as the upkeep of lookup indexes needs it. */
  preview(indexes: readonly IndexState[]): IndexedChange {
    const { address, basis, durability, intent } = this;
    const next = this.#compose!(0, indexes) ?? basis.live;
    return {
      address,
      basis,
      durability,
      indexes,
      next,
      reserves: intent.reserves,
      wasStored: () => this.#next !== undefined,
    };
  }

  /** The version to send, if any. A write that is refused here ends, and does not stop the others of its batch. */
  successor(seqNo: SeqNo, indexes: readonly IndexDeclaration[]): Successor | undefined {
    try {
      this.#next = this.#compose!(seqNo, indexes);
    } catch (error) {
      this.fail(error, false);
    }
    if (!this.#next) return;
    // Without a current replica the stored generation is unknown. It counts writes, so it is below the sequence number.
    if (!this.basis.isExact) this.#next = { ...this.#next, generation: seqNo };
    const { isExact, stored, read } = this.basis;
    return { address: this.address, previous: isExact ? stored : 'unknown', object: this.#next, read };
  }

  /** Like `fail`, it does nothing to a write that has ended. */
  succeed(): void {
    if (this.#end()) this.#resolve(this.#next);
  }

  fail(error: unknown, wasSent: boolean): void {
    if (!this.#end()) return;
    const reject = (): void => this.#reject(withOutcome(error, wasSent));
    // A write that succeeds replaces what had expired. One that is refused has shown the expiry, which must then last.
    const securing = this.request.secureExpiry(this.basis.expiredAt);
    if (securing) securing.catch(ignoreFailure).then(reject, this.#reject);
    else reject();
  }

  #end(): boolean {
    if (this.#hasEnded) return false;
    this.#endRenewal?.();
    return (this.#hasEnded = true);
  }
}
