import { type ByteString, toBytes, toText } from '../util/bytes.js';
import type { RequestContext } from '../rpc/request.js';
import { RingdexError, show } from '../util/errors.js';
import { decodeEntry, type Entry } from '../index/entries.js';
import { beyond, type Span, startingWith } from '../util/span.js';
import { lastExpiry, liveAt } from '../object/expiry.js';
import { entriesIn } from '../object/record.js';
import { type Address, addressOf } from '../object/address.js';
import { readMappings, writeMapping } from './mappings.js';
import { readObjects } from '../kv/read.js';
import type { Durability } from '../kv/quorum-write.js';
import { isUncertain, settle } from '../kv/in-doubt.js';

/** The write must let go of its terms and try again, because a key that it needs to settle is in use. */
export class Contended extends Error {}

/** Runs `work` as the only write that takes, keeps or gives up any of these terms. */
export async function withTerms<Result>(
  call: RequestContext,
  { bucket }: Address,
  entries: Iterable<Entry>,
  work: () => Promise<Result>,
): Promise<Result> {
  const { termLocks } = call.control;
  const held: string[] = [];
  try {
    // Everyone locks in the same order.
    for (const lock of Array.from(entries, (entry) => bucket + entry).sort()) {
      await termLocks.enter(lock, call);
      held.push(lock);
    }
    return await work();
  } finally {
    for (const lock of held) termLocks.leave(lock, call.progressAt);
  }
}

/** Throws unless no other object has the entry, or can come to have it through a write that failed. */
export async function claim(
  call: RequestContext,
  address: Address,
  entry: Entry,
  now: number,
  durability: Durability,
): Promise<void> {
  const { bucket } = address;
  for (let span: Span | undefined = startingWith(''); span; ) {
    const { keys, more } = await readMappings(call, { bucket, entry, span, countMax: 16, reverse: false, now });
    for (const key of keys) {
      if (key !== address.key)
        await dismiss(call, addressOf(bucket, key, call.control.placement.ringSize), entry, now, durability);
    }
    span = more ? beyond(span, keys.at(-1)!) : undefined;
  }
}

/** Deals with another key's mapping: either it holds the term, or the mapping is left over and goes. */
async function dismiss(
  call: RequestContext,
  other: Address,
  entry: Entry,
  now: number,
  durability: Durability,
): Promise<void> {
  const { control } = call;
  // Waiting for the lock could deadlock, since its holder may be waiting for this term.
  const isLocked = control.locks.tryEnter(other.id);
  try {
    const isSettled = control.shard(other.bucket, other.partition).lastDoubtAt === 0;
    const [read] = await readObjects(call, [other], { source: 'current', r: 1, pr: 0, reserveMs: 0 });
    const live = liveAt(read!.object, now);
    const isHolder = live !== undefined && entriesIn(live).includes(entry);
    // A refusal shows the holder's version. Taking the term needs more: that no write in doubt could give it back.
    const mayChange = isHolder ? isUncertain(control, other, read!, now) : !isSettled;
    if (mayChange && !isLocked) throw new Contended();
    if (mayChange) await settle(call, other, live);
    if (isHolder) throw conflict(entry, other.key);
    await call.secureExpiry(lastExpiry(read!.object, now));
    await writeMapping(call, other, entry, undefined, durability);
  } finally {
    if (isLocked) control.locks.leave(other.id, call.progressAt);
  }
}

function conflict(entry: Entry, holder: ByteString): RingdexError {
  const { index, term } = decodeEntry(entry, true);
  const shown = show(term instanceof Uint8Array ? Buffer.from(term).toString() : term);
  const error = new RingdexError(
    'CONFLICT',
    `${index} is unique, and key ${show(toText(holder))} holds the term ${shown}`,
  );
  return Object.assign(error, { holder: toText(holder).includes('\ufffd') ? toBytes(holder) : toText(holder) });
}
