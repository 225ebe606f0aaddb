// Which handler answers which frame.
import { checkLimit, limits } from '../../util/limits.js';
import { invalid, type Refusal, unsupported } from '../service/refusal.js';
import { getWhole } from './extras.js';
import type { Frame } from './frames.js';
import { deleteObject, getObject, preflist, putObject } from './objects.js';
import { fromPbProps, toPbProps } from './props.js';
import { listBuckets, listKeys, queryIndex } from './queries.js';
import { type Decoded, decodeBody, encodeFrame, type MessageName, nameOfCode } from './schema.js';
import type { Reply, Session } from './session.js';

type Handler<Name extends MessageName> = (request: Decoded<Name>, session: Session) => Reply;

/** An index entry takes three fields, which leaves room for some 20,000 links and meta pairs beside the most entries. */
const FIELDS_MAX = 10 * limits.entriesMax;

const HANDLERS: { readonly [Name in MessageName]?: Handler<Name> } = {
  Ping: () => encodeFrame('PingReply', {}),
  ServerInfo: (_, { service: { info } }) =>
    encodeFrame('ServerInfoReply', { node: Buffer.from(info.node), serverVersion: Buffer.from(info.version) }),
  GetClientId: (_, { clientId }) => encodeFrame('GetClientIdReply', { clientId }),
  SetClientId: ({ clientId }, session) => {
    checkLimit('nameBytesMax', clientId.length, 'the size of a client id');
    session.clientId = Uint8Array.from(clientId);
    return encodeFrame('SetClientIdReply', {});
  },
  Get: getObject,
  GetWhole: getWhole,
  Put: putObject,
  Delete: deleteObject,
  Preflist: preflist,
  Index: queryIndex,
  ListKeys: listKeys,
  ListBuckets: listBuckets,
  GetProps: async (place, { service }) =>
    encodeFrame('GetPropsReply', { props: toPbProps(await service.props(place), place.type) }),
  GetTypeProps: async ({ type }, { service }) =>
    encodeFrame('GetPropsReply', { props: toPbProps(await service.typeProps(type), type) }),
  SetProps: async (request, { service }) => {
    await service.setProps(request, fromPbProps(request.props));
    return encodeFrame('SetPropsReply', {});
  },
  SetTypeProps: async ({ type, props }, { service }) => {
    await service.setTypeProps(type, fromPbProps(props));
    return encodeFrame('SetPropsReply', {});
  },
  ResetProps: async (place, { service }) => {
    await service.resetProps(place);
    return encodeFrame('ResetPropsReply', {});
  },
};

/** The requests that Riak KV takes and ringdex does not. */
const LEFT_OUT: readonly (readonly [feature: string, codes: readonly number[]])[] = [
  ['MapReduce', [23]],
  ['search', [27, 54, 56, 57, 58, 60]],
  ["Riak CS's bucket folds", [40]],
  ['data types (counters, sets and maps)', [50, 52, 80, 82]],
  ['security (TLS and authentication)', [253, 255]],
];

/** A refusal may be thrown at once, or by the reply. */
export function answer({ code, body }: Frame, session: Session): Reply {
  const name = nameOfCode(code);
  const handler = name && (HANDLERS[name] as Handler<MessageName> | undefined);
  if (!name || !handler) throw unhandled(code);
  return handler(decodeBody(name, body, FIELDS_MAX), session);
}

function unhandled(code: number): Refusal {
  const feature = LEFT_OUT.find(([, codes]) => codes.includes(code))?.[0];
  return feature ? unsupported(feature) : invalid(`Unknown message code: ${code}`);
}
