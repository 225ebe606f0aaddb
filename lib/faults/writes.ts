import type { ObjectId } from '../object/address.js';
import { RingdexError } from '../util/errors.js';
import { ActiveList, type Rule } from './rule.js';
import { includes, type Target } from './target.js';

interface WriteFault {
  readonly rule: Rule;
  /** Undefined for every write. */
  readonly target: Target | undefined;
  readonly isApplied: boolean;
}

/** Stands between callers and the coordinator, where it loses a write's request or its answer. */
export class FaultyWrites {
  readonly faults = new ActiveList<WriteFault>();

  /** Makes a write of these objects, unless a rule loses it. A write that fails by itself keeps its own error. */
  pass<Result>(ids: readonly ObjectId[], write: () => Promise<Result>): Promise<Result> {
    return this.faults.items.length === 0 ? write() : this.#passRules(ids, write);
  }

  async #passRules<Result>(ids: readonly ObjectId[], write: () => Promise<Result>): Promise<Result> {
    this.#failIfHit(ids, false);
    const result = await write();
    this.#failIfHit(ids, true);
    return result;
  }

  #failIfHit(ids: readonly ObjectId[], isApplied: boolean): void {
    const isHit = this.faults.items.some(
      ({ rule, target, ...fault }) =>
        fault.isApplied === isApplied && (!target || ids.some((id) => includes(target, id))) && rule.fires(),
    );
    if (isHit)
      throw new RingdexError('TIMEOUT', 'the write got no answer, because of failWrite', { outcome: 'unknown' });
  }
}
