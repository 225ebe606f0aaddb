import { randomBytes } from 'node:crypto';
import { asBuffer, toBytes } from '../../util/bytes.js';
import { limits } from '../../util/limits.js';
import type { ObjectLocation, RiakObject, Stored, StoreOptions } from '../service/types.js';
import { etagOf, isCached, writeIf } from './conditions.js';
import * as http from './exchange.js';
import { contentTypeOf, describe, type LinkBase, parseDescription, pathOf } from './headers.js';
import { encode, quorumsOf, timeoutsOf } from './target.js';

const SIBLING_FORMS = ['text/plain', 'multipart/mixed'];

export async function getObject(request: http.Request): Promise<http.Reply> {
  const { service, headers, parameters } = request;
  const whole = await service.fetch(locationOf(request), { ...quorumsOf(request), ...timeoutsOf(request) });
  const object = whole && withVtag(whole, parameters.get('vtag'));
  if (!object) throw http.notFound();
  const offers = object.siblings.length > 1 ? SIBLING_FORMS : [http.mediaTypeOf(contentTypeOf(object.siblings[0]!))];
  if (http.negotiate(headers.accept, offers) === undefined) {
    throw new http.HttpError(406, `Not Acceptable: this object can be sent as ${offers.join(' or ')}\n`);
  }
  if (!isCached(headers, object)) return present(request, object);
  return { status: 304, headers: [vclockHeader(object), ['ETag', `"${etagOf(object)}"`]] };
}

/** Without a key in the path, the server makes one. */
export async function putObject(request: http.Request): Promise<http.Reply> {
  const { service, type, names, isOldForm } = request;
  const [bucket, key] = names as [Uint8Array, Uint8Array?];
  const description = parseDescription(request.rawHeaders);
  const { timeoutMs, via } = timeoutsOf(request);
  const options = {
    ...quorumsOf(request),
    timeoutMs,
    via,
    returnBody: request.parameters.get('returnbody') === 'true',
  };
  const content = { ...description, value: await request.body(limits.valueBytesMax) };
  const store = (conditions: StoreOptions): Promise<Stored> =>
    service.store({ type, bucket, key }, content, { ...options, ...conditions });
  if (key !== undefined) {
    const { object } = await writeIf(request, locationOf(request), { timeoutMs, via }, store);
    return object ? present(request, object) : http.noContent(contentTypeOf(content));
  }
  isCached(request.headers, undefined);
  const stored = await store({});
  const prefix = type === undefined || encode(type) === 'default' ? '' : `/types/${encode(type)}`;
  const { headers, body } = stored.object ? present(request, stored.object) : http.noContent(contentTypeOf(content));
  return { status: 201, headers: [...headers, ['Location', prefix + pathOf(bucket, stored.key, isOldForm)]], body };
}

export async function deleteObject(request: http.Request): Promise<http.Reply> {
  const { service } = request;
  const location = locationOf(request);
  const options = { ...quorumsOf(request), timeoutMs: timeoutsOf(request).timeoutMs, via: request.via };
  await writeIf(request, location, options, async (conditions) => {
    const isBlind = conditions.vclock === undefined && conditions.ifStill === undefined;
    if (isBlind && (conditions.ifNoneMatch || !(await service.fetch(location, options)))) throw http.notFound();
    await service.delete(location, { ...options, ...conditions });
  });
  return http.noContent('text/html');
}

export async function getPreflist(request: http.Request): Promise<http.Reply> {
  return http.jsonReply({ preflist: await request.service.preflist(locationOf(request)) });
}

/** The boundary is random and is drawn after the values were stored, so none of them can contain it. */
export function newBoundary(): string {
  return randomBytes(16).toString('hex');
}

function locationOf({ type, names }: http.Request): ObjectLocation {
  return { type, bucket: names[0]!, key: names[1]! };
}

function withVtag(object: RiakObject, wanted: string | undefined): RiakObject | undefined {
  if (wanted === undefined || object.siblings.length === 1) return object;
  const sibling = object.siblings.find(({ vtag }) => vtag === wanted);
  return sibling && { ...object, siblings: [sibling] };
}

function vclockHeader({ vclock }: RiakObject): http.Header {
  return ['X-Riak-Vclock', asBuffer(vclock).toString('base64')];
}

function present(request: http.Request, object: RiakObject): http.Reply {
  const linkBase: LinkBase = { bucket: request.names[0]!, isOldForm: request.isOldForm };
  const { siblings } = object;
  const latest = siblings.at(-1)!;
  if (siblings.length === 1) {
    return {
      status: 200,
      headers: [vclockHeader(object), ...describe(latest, linkBase, 'reply')],
      body: [latest.value],
    };
  }
  const headers: http.Header[] = [
    vclockHeader(object),
    ['ETag', `"${etagOf(object)}"`],
    ['Last-Modified', new Date(latest.lastModified).toUTCString()],
    ['Vary', 'Accept'],
  ];
  if (http.negotiate(request.headers.accept, SIBLING_FORMS) !== 'multipart/mixed') {
    return http.textReply(300, `Siblings:\n${siblings.map(({ vtag }) => `${vtag}\n`).join('')}`, headers);
  }
  const boundary = newBoundary();
  const parts = siblings.flatMap((sibling) => {
    const lines = describe(sibling, linkBase, 'part').map(([name, value]) => `${name}: ${value}\r\n`);
    return [toBytes(`\r\n--${boundary}\r\n${lines.join('')}\r\n`), sibling.value];
  });
  return {
    status: 300,
    headers: [...headers, ['Content-Type', `multipart/mixed; boundary=${boundary}`]],
    body: [...parts, toBytes(`\r\n--${boundary}--\r\n`)],
  };
}
