import { RingdexError } from '../util/errors.js';
import type { RequestContext, Usable } from './request.js';
import { partitionsOf } from '../metadata/placement.js';
import type { Shard } from '../metadata/shard.js';

/** A plan for reading, or the shards for which there is none. */
export interface Attempt<Plan> {
  readonly plan: Plan;
  readonly blocked: readonly Shard[];
}

export interface Reach<Plan> {
  readonly attempt: (usable: Usable, wary: boolean) => Attempt<Plan>;
  /** Whether a sync could unblock a shard, as it can when the read needs a current copy. */
  readonly awaitsRecovery: boolean;
  /** Stop insisting when the call has only this much time left, and return what is blocked. */
  readonly reserveMs: number;
}

/**
 * Finds replicas to read. It prefers those that have not failed lately, then tries those that have, and then waits
 * for a sync if the running copies together hold everything. The result is blocked only when all of that has failed.
 */
export async function reach<Plan>(call: RequestContext, how: Reach<Plan>): Promise<Attempt<Plan>> {
  const { control } = call;
  let hasUrged = false;
  for (;;) {
    call.checkAborted();
    const clear = call.route(true, (usable) => unblocked(how.attempt(usable, true)));
    if (clear) return clear;
    const wary = call.route(true, (usable) => how.attempt(usable, true)) ?? how.attempt(() => false, false);
    // Only once, because the healer's answer is itself a change that would wake this loop.
    if (how.awaitsRecovery && !hasUrged) for (const shard of wary.blocked) control.urge(shard);
    hasUrged = true;
    const leftMs = call.leftMs - how.reserveMs;
    if (leftMs <= 0) return wary;
    const bold = call.route(false, (usable) => how.attempt(usable, false)) ?? wary;
    if (bold.blocked.length === 0) return bold;
    const canRecover = (shard: Shard): boolean =>
      !shard.current.some((copy) => control.detector.isRunning(copy.node)) &&
      shard.canRecoverFrom((copy) => control.detector.isRunning(copy.node));
    const isHopeful = how.reserveMs > 0 ? bold.blocked.some(canRecover) : bold.blocked.every(canRecover);
    if (!how.awaitsRecovery || !isHopeful || call.noCoordinator || control.closing) {
      return { plan: bold.plan, blocked: how.reserveMs > 0 ? bold.blocked : worstOf(bold.blocked, canRecover) };
    }
    call.answered = true;
    await call.awaitChange(leftMs);
  }
}

function unblocked<Plan>(attempt: Attempt<Plan>): Attempt<Plan> | undefined {
  return attempt.blocked.length === 0 ? attempt : undefined;
}

/** The shards that waiting would not have helped, or else all. */
function worstOf(blocked: readonly Shard[], canRecover: (shard: Shard) => boolean): readonly Shard[] {
  const hopeless = blocked.filter((shard) => !canRecover(shard));
  return hopeless.length > 0 ? hopeless : blocked;
}

/** The error for a read that these shards have blocked. */
export function unanswerable(call: RequestContext, blocked: readonly Shard[]): RingdexError {
  const { detector, closing } = call.control;
  const partitions = partitionsOf(blocked);
  const subject = `partition${partitions.length > 1 ? 's' : ''} ${listed(partitions)}`;
  if (closing) return new RingdexError('CLOSED', 'the cluster is closed');
  if (call.leftMs <= 0 && !call.answered) return call.timeout(`${subject} did not answer`, partitions);
  const holders = new Set(blocked.flatMap((shard) => shard.sets.flat().map((copy) => copy.node)));
  const stopped = [...holders].filter((node) => !detector.isRunning(node)).sort();
  const causes = [
    call.noCoordinator,
    blocked.some((shard) => shard.isLost) && 'every store that held some of the writes is lost',
    stopped.length > 0 && `${stopped.join(', ')} ${stopped.length > 1 ? 'are' : 'is'} stopped`,
    call.lastFailure,
  ];
  const cause = causes.find(Boolean) ?? 'no replica within reach has caught up';
  const code = call.sawDamage && !blocked.some((shard) => shard.isLost) ? 'CORRUPT' : 'COVERAGE_INCOMPLETE';
  return new RingdexError(code, `${subject} cannot be answered: ${cause}`, { partitions });
}

export function listed(numbers: readonly number[]): string {
  const shown = numbers.slice(0, 32).join(', ');
  return numbers.length > 32 ? `${shown} and ${numbers.length - 32} more` : shown;
}
