// The one request that Riak does not have: a get that also gives each sibling's expiry and places, for a copy.
import type { Sibling } from '../../api/object-types.js';
import type { Geometry } from '../../index/geo/types.js';
import { toContent } from '../service/content.js';
import { placesOf } from '../service/places.js';
import { timeoutOf } from '../service/query.js';
import { refusalOf } from '../service/refusal.js';
import { type Decoded, type Encodable, encodeFrame } from './schema.js';
import type { Session } from './session.js';

/** What a sibling has beside its content. It travels as JSON. */
export interface Extras {
  /** The time that is left, since the client's clock may differ from the server's. */
  readonly ttlMs?: number | undefined;
  readonly places?: Readonly<Record<string, readonly Geometry[]>> | undefined;
}

type RawSibling = Sibling<Uint8Array, Uint8Array>;

export async function getWhole(request: Decoded<'GetWhole'>, { service, signal }: Session): Promise<Buffer> {
  const bucket = await service.handle(request, 'buffer');
  try {
    const object = await bucket.get(request.key, { timeoutMs: timeoutOf({ timeoutMs: request.timeout }), signal });
    const siblings = (object?.siblings ?? []) as readonly RawSibling[];
    return encodeFrame('GetWholeReply', { content: siblings.map(contentOf), extras: siblings.map(extrasOf) });
  } catch (error) {
    throw refusalOf(error);
  }
}

function contentOf(sibling: RawSibling): Encodable<'Content'> {
  const { value, contentType, charset, contentEncoding, links, meta, indexes } = toContent(sibling);
  return { value, contentType, charset, contentEncoding, links, usermeta: meta, indexes };
}

function extrasOf({ expiresAt, indexes }: RawSibling): Buffer {
  const extras: Extras = { ttlMs: expiresAt && expiresAt - Date.now(), places: placesOf(indexes) as Extras['places'] };
  return Buffer.from(JSON.stringify(extras));
}
