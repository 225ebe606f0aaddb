// Faults that a client aims at its own write. The nemesis seldom hits the few milliseconds in which one is half done.
import type { RequestOptions } from '../api/object-types.js';
import { rethrowIfBug } from './errors.js';
import type { Harness } from './harness.js';
import type { LostPut, Stumble, TransactionPart } from './transaction-workload.js';

/**
 * Holds back the last put of a commit that is about to begin. A little later it reads the first key and the last, after
 * a kill if there is to be one, and lets the put go. The history then shows whether the commit was seen in part.
 */
export async function trip(
  harness: Harness,
  parts: readonly TransactionPart[],
  { afterMs, how }: Stumble,
): Promise<void> {
  const puts = parts.filter((part) => part.op === 'put');
  const [first, last] = [puts[0]!, puts.at(-1)!];
  const read = async (): Promise<void> => {
    for (const { bucket, key } of [first, last]) await harness.bucket(bucket).get(key).catch(rethrowIfBug);
  };
  const { cluster, modules } = harness;
  const sleep = (): Promise<void> => new Promise((resolve) => modules.clock.after(afterMs, resolve, true));
  const fault = cluster.faults.drop({ kind: 'put', bucket: harness.bucket(last.bucket), key: last.key });
  await sleep();
  if (how === undefined) {
    await Promise.all([read(), sleep().then(() => fault.heal())]);
  } else {
    // Without syncs, nothing is promised for a power cut.
    await harness.restart(modules.settings.sync ? how : 'kill');
    await harness.inProcess(read);
  }
}

/** Makes a put that ends `'unknown'` and reaches no replica, and then reads its key. No feed may show it. */
export async function losePut(
  harness: Harness,
  name: string,
  { key, value }: LostPut,
  request: RequestOptions,
): Promise<void> {
  const bucket = harness.bucket(name);
  const fault = harness.cluster.faults.drop({ kind: 'put', bucket, key });
  await bucket.put(key, value, { ...request, timeoutMs: 20 }).catch(rethrowIfBug);
  fault.heal();
  await bucket.get(key);
}
