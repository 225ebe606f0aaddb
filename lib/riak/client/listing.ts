// Every key of a bucket on Riak, whatever its backend.
import type { PortableRequestOptions } from '../../api/portable-types.js';
import { keyOf } from '../../index/term.js';
import { type ByteString, fromBytes } from '../../util/bytes.js';
import { RingdexError } from '../../util/errors.js';
import { type Decoded, encodeFrame } from '../pb/schema.js';
import type { Remote } from './remote.js';
import { Scan } from './scan.js';

/** Riak's timeout is for a whole listing, which may take hours. The client's own bounds each silence. */
const LISTING_MS = 2 ** 31 - 1;

/** Deleted keys may be among them, and a key may come twice. */
export async function* listKeys(remote: Remote, request: PortableRequestOptions): AsyncGenerator<ByteString> {
  try {
    for (const scan = new Scan(remote, { index: '$bucket', ...request }); !scan.isDone; scan.deadline.renew()) {
      for (const row of await remote.pool.run(() => scan.nextWithDeleted(Infinity))) yield keyOf(row);
    }
  } catch (error) {
    if (!(error instanceof RingdexError && error.message.includes('indexes_not_supported'))) throw error;
    yield* listWithoutIndexes(remote, request);
  }
}

/** This listing has no pages and Riak does not wait for a slow reader, so it is read whole, and packed outside the heap. */
async function* listWithoutIndexes(remote: Remote, request: PortableRequestOptions): AsyncGenerator<ByteString> {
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
  await pool.run(() => pool.send({ frame, reply: 'ListKeysReply', isStreamed: true, take }, pool.deadline(request)));
  for (const { bytes, lengths } of batches) {
    let at = 0;
    for (const length of lengths) yield fromBytes(bytes.subarray(at, (at += length)));
  }
}
