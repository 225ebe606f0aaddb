import type { Call } from '../control/call.js';
import { RingdexError } from '../errors.js';
import { applyChange, type Change, needsStored } from '../object/change.js';
import { isLive, type StoredObject } from '../object/record.js';
import { versionOf } from '../vnode/apply.js';
import type { Address } from './address.js';
import { readObject } from './read.js';
import { type Durability, Replication } from './replicate.js';

/** Runs `work` with the key's lock, once the cluster has room for another request. */
export async function withKey<Result>(call: Call, { id }: Address, work: () => Promise<Result>): Promise<Result> {
  const { locks, requests } = call.control;
  call.checkAborted();
  const locking = locks.enter(id, call);
  if (locking) await locking;
  try {
    const entering = requests.enter(call);
    if (entering) await entering;
    try {
      return await work();
    } finally {
      requests.leave(call.progressAt);
    }
  } finally {
    locks.leave(id, call.progressAt);
  }
}

/** A put or delete: reads one current replica, works out the whole next version once, and replicates that. */
export function writeObject(
  call: Call,
  address: Address,
  change: Change,
  durability: Durability,
): Promise<StoredObject> {
  const { control } = call;
  const replication = new Replication(call, address, durability);
  return withKey(call, address, async () => {
    replication.checkFeasible();
    const { allowMult } = control.catalog.settings(address.bucket).props;
    const noteAbsent = replication.watch();
    const { stored, isExact } = await readStored(call, address, needsStored(change, allowMult));
    if (isExact && !isLive(stored)) noteAbsent();
    let next!: StoredObject;
    await replication.run((stamp) => {
      next = applyChange(stored, change, { stamp, allowMult, now: control.runtime.clock.now(call.coordinator) });
      return versionOf(address.id, address.partition, next);
    });
    return next;
  }).catch((error: unknown) => {
    throw withOutcome(error, replication.sent);
  });
}

/** An error may be shared by several writes, so each gets its own. */
export function withOutcome(error: unknown, sent: boolean): unknown {
  if (!(error instanceof RingdexError) || error.outcome) return error;
  const own = new RingdexError(error.code, error.message, { cause: error.cause });
  return Object.assign(own, error, { outcome: sent ? 'unknown' : 'not-applied' });
}

/** A plain overwrite wants the stored object only for its generation, so it goes on with the best that it can get. */
async function readStored(
  call: Call,
  address: Address,
  isNeeded: boolean,
): Promise<{ stored?: StoredObject; isExact: boolean }> {
  for (const [source, reserved] of [
    ['current', isNeeded ? 0 : 0.6],
    ['any', 0.5],
  ] as const) {
    try {
      const { object } = await readObject(call, address, { source, r: 1, pr: 0, reserveMs: call.timeoutMs * reserved });
      return { stored: object, isExact: source === 'current' };
    } catch (error) {
      if (isNeeded || !(error instanceof RingdexError) || error.code === 'ABORTED') throw error;
    }
  }
  return { isExact: false };
}
