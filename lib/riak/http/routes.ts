import { isRecord } from '../../api/check.js';
import { type ByteString, toBytes } from '../../util/bytes.js';
import { unsupported } from '../service/refusal.js';
import type { BucketLocation, RiakProps } from '../service/types.js';
import { getChanges } from './changes-route.js';
import { answerControl, type ControlRoutes } from './control.js';
import * as http from './exchange.js';
import { deleteObject, getObject, getPreflist, putObject } from './objects.js';
import { getBuckets, getIndex, getKeys } from './queries.js';
import { postQuery } from './query-route.js';

/** A handler for each method, or one for all methods. GET answers HEAD too. */
type Handlers = Readonly<Partial<Record<'GET' | 'PUT' | 'POST' | 'DELETE', http.Handler>>> | http.Handler;

export interface Route {
  /** `:name` is any one segment, and a final `*` all that are left. A path under `buckets` may follow `/types/T`. */
  readonly pattern: readonly string[];
  readonly handlers: Handlers;
}

export type Match = Pick<http.Request, 'type' | 'names' | 'isOldForm'> & { readonly handler: http.Handler };

const OBJECT: Handlers = { GET: getObject, PUT: putObject, POST: putObject, DELETE: deleteObject };

/** Some clients ask for this first, to learn which forms of path the server has. */
const RESOURCES = {
  riak_kv_wm_bucket_type: '/types',
  riak_kv_wm_buckets: '/buckets',
  riak_kv_wm_index: '/buckets',
  riak_kv_wm_keylist: '/buckets',
  riak_kv_wm_object: '/buckets',
  riak_kv_wm_ping: '/ping',
  riak_kv_wm_preflist: '/types',
  riak_kv_wm_props: '/buckets',
  riak_kv_wm_stats: '/stats',
};

/** Builds the table of routes. A request takes the first route that matches. */
export function routesWith(control: ControlRoutes | undefined): Route[] {
  const table: Record<string, Handlers> = {
    'buckets/:bucket/keys/:key': OBJECT,
    'buckets/:bucket/index/:index/*': { GET: getIndex },
    'buckets/:bucket/query': { POST: postQuery },
    'buckets/:bucket/changes': { GET: getChanges },
    'buckets/:bucket/keys': { GET: getKeys, POST: putObject },
    'buckets/:bucket/keys/:key/preflist': { GET: getPreflist },
    'buckets/:bucket/props': { GET: getProps, PUT: putProps, DELETE: deleteProps },
    buckets: { GET: getBuckets },
    'types/:type/props': { GET: getTypeProps, PUT: putTypeProps },
    'riak/:bucket/:key': OBJECT,
    'riak/:bucket': { GET: getKeys, PUT: putProps, POST: putObject },
    riak: { GET: getBuckets },
    ping: { GET: () => ({ status: 200, headers: [['Content-Type', 'text/html']], body: [Buffer.from('OK')] }) },
    stats: { GET: getStats },
    '': { GET: () => http.jsonReply(RESOURCES) },
    'ringdex/control/*': (request) => answerControl(request, control),
    'mapred/*': notSupported('MapReduce'),
    'search/*': notSupported('search'),
    'solr/*': notSupported('search'),
    'buckets/:bucket/datatypes/*': notSupported('data types'),
    'buckets/:bucket/counters/*': notSupported('data types'),
    'buckets/:bucket/keys/:key/:step/*': notSupported('link walking'),
    'riak/:bucket/:key/:step/*': notSupported('link walking'),
  };
  return Object.entries(table).map(([path, handlers]) => ({ pattern: path === '' ? [] : path.split('/'), handlers }));
}

export function findRoute(routes: readonly Route[], method: string, segments: readonly ByteString[]): Match {
  const isTyped = segments[0] === 'types' && segments[2] === 'buckets';
  const path = isTyped ? segments.slice(2) : segments;
  const route = routes.find(({ pattern }) => matches(pattern, path));
  if (!route) throw http.notFound();
  const { pattern, handlers } = route;
  return {
    handler: typeof handlers === 'function' ? handlers : handlerFor(method, new Map(Object.entries(handlers))),
    type: isTyped ? toBytes(segments[1]!) : undefined,
    names: path.filter((_, at) => isWild(pattern[at] ?? '*')).map(toBytes),
    isOldForm: path[0] === 'riak',
  };
}

function matches(pattern: readonly string[], path: readonly ByteString[]): boolean {
  const fits = pattern.at(-1) === '*' ? path.length >= pattern.length - 1 : path.length === pattern.length;
  return fits && pattern.every((part, at) => isWild(part) || part === path[at]);
}

function isWild(part: string): boolean {
  return part === '*' || part.startsWith(':');
}

function handlerFor(method: string, handlers: ReadonlyMap<string, http.Handler>): http.Handler {
  const handler = handlers.get(method === 'HEAD' ? 'GET' : method);
  if (handler) return handler;
  const allowed = [...handlers.keys()].join(', ').replace('GET', 'GET, HEAD');
  throw new http.HttpError(405, `Method Not Allowed: use ${allowed}\n`, [['Allow', allowed]]);
}

function notSupported(feature: string): http.Handler {
  return () => {
    throw unsupported(feature);
  };
}

function getStats({ service, headers }: http.Request): http.Reply {
  const isForPeople = http.negotiate(headers.accept, ['application/json', 'text/plain']) === 'text/plain';
  return isForPeople
    ? http.textReply(200, JSON.stringify(service.stats(), undefined, 4))
    : http.jsonReply(service.stats());
}

async function getProps(request: http.Request): Promise<http.Reply> {
  return http.jsonReply({ props: await request.service.props(bucketLocationOf(request)) });
}

async function putProps(request: http.Request): Promise<http.Reply> {
  await request.service.setProps(bucketLocationOf(request), await readProps(request));
  return http.noContent();
}

async function deleteProps(request: http.Request): Promise<http.Reply> {
  await request.service.resetProps(bucketLocationOf(request));
  return http.noContent();
}

async function getTypeProps({ service, names }: http.Request): Promise<http.Reply> {
  return http.jsonReply({ props: await service.typeProps(names[0]) });
}

async function putTypeProps(request: http.Request): Promise<http.Reply> {
  await request.service.setTypeProps(request.names[0], await readProps(request));
  return http.noContent();
}

function bucketLocationOf({ type, names }: http.Request): BucketLocation {
  return { type, bucket: names[0]! };
}

/** Riak checks the body's shape before its media type, so this does too. */
async function readProps(request: http.Request): Promise<RiakProps> {
  const props = propsIn((await request.body(http.JSON_BYTES_MAX)).toString());
  if (!isRecord(props)) {
    throw new http.HttpError(
      400,
      'Bucket PUT must be a JSON object of the form:\n{"props":{...bucket properties...}}\n',
    );
  }
  if (http.mediaTypeOf(request.headers['content-type']) !== 'application/json') {
    throw new http.HttpError(415, 'Properties must be sent as application/json\n');
  }
  return props;
}

function propsIn(text: string): unknown {
  try {
    return (JSON.parse(text) as { props?: unknown }).props;
  } catch {
    return undefined;
  }
}
