import type { Call } from '../control/call.js';
import { RingdexError } from '../errors.js';
import { applyChange, type Change, needsStored } from '../object/change.js';
import type { StoredObject } from '../object/record.js';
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
    const stored = await (needsStored(change, allowMult) ? readStored(call, address) : readIfPossible(call, address));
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

async function readStored(call: Call, address: Address): Promise<StoredObject | undefined> {
  return (await readObject(call, address, { source: 'current', r: 1, pr: 0, reserveMs: 0 })).object;
}

/** A plain overwrite wants the stored object only for its generation, so it goes on with the best it can get. */
async function readIfPossible(call: Call, address: Address): Promise<StoredObject | undefined> {
  for (const [source, reserved] of [
    ['current', 0.6],
    ['any', 0.5],
  ] as const) {
    try {
      return (await readObject(call, address, { source, r: 1, pr: 0, reserveMs: call.timeoutMs * reserved })).object;
    } catch (error) {
      if (!(error instanceof RingdexError) || error.code === 'ABORTED') throw error;
    }
  }
  return;
}
