import type { BucketPlace, RiakProps } from '../service/types.js';
import { HttpError, jsonReply, noContent, type Reply, type Request } from './exchange.js';
import { mediaTypeOf } from './media.js';

export const JSON_BYTES_MAX = 1 << 20;

export async function getProps(request: Request): Promise<Reply> {
  return jsonReply({ props: await request.service.props(placeOf(request)) });
}

export async function putProps(request: Request): Promise<Reply> {
  await request.service.setProps(placeOf(request), await readProps(request));
  return noContent();
}

export async function deleteProps(request: Request): Promise<Reply> {
  await request.service.resetProps(placeOf(request));
  return noContent();
}

export async function getTypeProps({ service, names }: Request): Promise<Reply> {
  return jsonReply({ props: await service.typeProps(names[0]) });
}

export async function putTypeProps(request: Request): Promise<Reply> {
  await request.service.setTypeProps(request.names[0], await readProps(request));
  return noContent();
}

function placeOf({ type, names }: Request): BucketPlace {
  return { type, bucket: names[0]! };
}

/** Riak looks at the shape before the media type. */
async function readProps(request: Request): Promise<RiakProps> {
  const props = propsIn((await request.body(JSON_BYTES_MAX)).toString());
  if (typeof props !== 'object' || props === null || Array.isArray(props)) {
    throw new HttpError(400, 'Bucket PUT must be a JSON object of the form:\n{"props":{...bucket properties...}}\n');
  }
  if (mediaTypeOf(request.headers['content-type']) !== 'application/json') {
    throw new HttpError(415, 'Properties must be sent as application/json\n');
  }
  return props as RiakProps;
}

function propsIn(text: string): unknown {
  try {
    return (JSON.parse(text) as { props?: unknown }).props;
  } catch {
    return undefined;
  }
}
