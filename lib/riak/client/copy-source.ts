// How `copyBucket` reads a bucket through the client: all of its keys, and what Riak's messages cannot show.
import { parseKey } from '../../api/check.js';
import type { Key } from '../../api/object-types.js';
import type { PortableRequestOptions, PortableSibling } from '../../api/portable-types.js';
import type { RawSibling } from '../../api/raw.js';
import { decodePlace } from '../../index/place.js';
import { keyOf } from '../../index/term.js';
import { type ByteString, fromBytes, toBytes } from '../../util/bytes.js';
import { RingdexError } from '../../util/errors.js';
import { TIMER_MS_MAX } from '../../util/limits.js';
import type { Extras } from '../pb/messages.js';
import { type Decoded, encodeFrame } from '../pb/schema.js';
import { hasCode } from '../service/refusal.js';
import { presentSibling } from './present.js';
import type { RemoteContext } from './remote.js';
import { RemoteScan } from './scan.js';

export type CopiedSibling = PortableSibling<unknown, Key> &
  Partial<RawSibling> & { readonly expiresAt?: number | undefined };

export async function isRingdexServer({ pool }: RemoteContext, request: PortableRequestOptions): Promise<boolean> {
  const reply = await pool.run(() => pool.call('ServerInfo', {}, pool.startTimer(request)));
  return reply.node?.toString().startsWith('ringdex@') ?? false;
}

/** Whether a ringdex server is recent enough for `getWithExtras`. A get of any key shows that. */
export async function showsExtras(remote: RemoteContext, request: PortableRequestOptions): Promise<boolean> {
  try {
    await getWithExtras(remote, '\0', request);
    return true;
  } catch (error) {
    if (hasCode(error, 'UNSUPPORTED')) return false;
    throw error;
  }
}

/**
 * An object's siblings, oldest first, with expiries by this machine's clock. Riak's messages have no field for expiry
 * or places, so this uses a message that only a ringdex server knows.
 */
export async function getWithExtras(
  remote: RemoteContext,
  key: Key,
  request: PortableRequestOptions,
): Promise<CopiedSibling[]> {
  const { pool, where } = remote;
  const message = { ...where, key: toBytes(parseKey(key)) };
  const reply = await pool.run(() => pool.call('GetWhole', message, pool.startTimer(request)));
  return reply.content.map((content, at) => {
    const { ttlMs, places = {} } = JSON.parse(reply.extras[at]!.toString()) as Extras;
    const sibling = presentSibling(remote, content);
    // Decoding a place as a stored one lets it be written as it is, even if a new one like it would be refused.
    const stored = Object.entries(places).map(([name, shapes]) => [
      name,
      shapes.map((shape) => decodePlace(`g${JSON.stringify(shape)}`)),
    ]);
    const all = [...Object.entries(sibling.indexes), ...stored];
    return Object.assign(
      sibling,
      { indexes: Object.fromEntries(all) },
      ttlMs !== undefined && { expiresAt: Date.now() + ttlMs },
    );
  });
}

/** Riak's timeout covers a whole listing, which may take hours. The client's timeout bounds each gap between frames. */
const LISTING_MS = TIMER_MS_MAX;

/** Lists a bucket's keys on any backend of Riak's. Deleted keys may be among them, and a key may come twice. */
export async function* listKeys(remote: RemoteContext, request: PortableRequestOptions): AsyncGenerator<ByteString> {
  try {
    for (const scan = new RemoteScan(remote, { index: '$bucket', ...request }); !scan.isDone; scan.timer.renew()) {
      for (const row of await remote.pool.run(() => scan.nextWithDeleted(Infinity))) yield keyOf(row);
    }
  } catch (error) {
    if (!(error instanceof RingdexError && error.message.includes('indexes_not_supported'))) throw error;
    yield* listWithoutIndexes(remote, request);
  }
}

/** `ListKeys` has no pages and does not wait for a slow reader, so it is read whole and kept outside the heap. */
async function* listWithoutIndexes(remote: RemoteContext, request: PortableRequestOptions): AsyncGenerator<ByteString> {
  let batches: { readonly bytes: Buffer; readonly lengths: Uint32Array }[] = [];
  const frame = (): Buffer => {
    // Each host that is tried starts from the beginning.
    batches = [];
    return encodeFrame('ListKeys', { ...remote.where, timeout: LISTING_MS });
  };
  const take = ({ keys }: Decoded<'ListKeysReply'>): void => {
    batches.push({ bytes: Buffer.concat(keys), lengths: Uint32Array.from(keys, ({ length }) => length) });
  };
  const { pool } = remote;
  await pool.run(() => pool.send({ frame, reply: 'ListKeysReply', isStreamed: true, take }, pool.startTimer(request)));
  for (const { bytes, lengths } of batches) {
    let at = 0;
    for (const length of lengths) yield fromBytes(bytes.subarray(at, (at += length)));
  }
}
