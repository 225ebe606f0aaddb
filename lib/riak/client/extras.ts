// Riak's messages have no field for expiry or places, so a copy asks a ringdex server for them in one of its own.
import { parseKey } from '../../api/check.js';
import type { Key } from '../../api/object-types.js';
import type { PortableRequestOptions, PortableSibling } from '../../api/portable-types.js';
import { decodePlace } from '../../index/place.js';
import { toBytes } from '../../util/bytes.js';
import { RingdexError } from '../../util/errors.js';
import type { Extras } from '../pb/extras.js';
import { encodeFrame } from '../pb/schema.js';
import { presentSibling } from './present.js';
import type { Remote } from './remote.js';

type WholeSibling = PortableSibling<unknown, Key> & { readonly expiresAt?: number | undefined };

export async function isRingdexServer({ pool }: Remote, request: PortableRequestOptions): Promise<boolean> {
  const frame = (): Buffer => encodeFrame('ServerInfo', {});
  const [reply] = await pool.run(() => pool.send({ frame, reply: 'ServerInfoReply' }, pool.deadline(request)));
  return reply!.node?.toString().startsWith('ringdex@') ?? false;
}

/** Whether a ringdex server is recent enough for `getWithExtras`. Any key serves to find out. */
export async function showsExtras(remote: Remote, request: PortableRequestOptions): Promise<boolean> {
  try {
    await getWithExtras(remote, '\0', request);
    return true;
  } catch (error) {
    if (error instanceof RingdexError && error.code === 'UNSUPPORTED') return false;
    throw error;
  }
}

/** An object's siblings, oldest first. Their expiries are by this machine's clock. */
export async function getWithExtras(
  remote: Remote,
  key: Key,
  request: PortableRequestOptions,
): Promise<WholeSibling[]> {
  const { pool, where } = remote;
  const frame = (timeout: number): Buffer =>
    encodeFrame('GetWhole', { ...where, key: toBytes(parseKey(key)), timeout });
  const [reply] = await pool.run(() => pool.send({ frame, reply: 'GetWholeReply' }, pool.deadline(request)));
  return reply!.content.map((content, at) => {
    const { ttlMs, places = {} } = JSON.parse(reply!.extras[at]!.toString()) as Extras;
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
