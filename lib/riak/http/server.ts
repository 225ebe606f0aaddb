import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { limits } from '../../limits.js';
import { unsupported } from '../service/refusal.js';
import type { Service } from '../service/service.js';
import { BodyReader } from './body.js';
import type { ControlRoutes } from './control.js';
import type { Reply } from './exchange.js';
import { checkCaller } from './guard.js';
import { replyToError } from './refusals.js';
import { findRoute, routesWith } from './routes.js';
import { send } from './send.js';
import { parseTarget } from './target.js';

export type { ControlRoutes };

export interface HttpOptions {
  /** What the server will be bound to. It decides which `Host` headers are its own. */
  readonly host: string;
  readonly control?: ControlRoutes | undefined;
}

/** Requests that one connection may have sent ahead of their answers. */
const PIPELINED_MAX = 128;
/** Pools of Riak's clients keep idle connections, and some do not notice one that was closed. */
const IDLE_MS_MAX = 300_000;

/** Riak's HTTP interface. The caller makes it listen, and closes it. */
export function createHttpServer(service: Service, options: HttpOptions): Server {
  const routes = routesWith(options.control);
  const bodies = new BodyReader();
  const connections = new WeakMap<Socket, Connection>();

  const answer = (request: IncomingMessage, response: ServerResponse, signal: AbortSignal): Promise<Reply> | Reply => {
    const { method = '', url = '', headers, rawHeaders } = request;
    checkCaller(headers, options.host);
    if (headers.authorization !== undefined) throw unsupported('security: send no credentials');
    const { segments, parameters } = parseTarget(url);
    const { handler, ...match } = findRoute(routes, method, segments);
    const body = (bytesMax: number): Promise<Buffer> => bodies.read(request, response, bytesMax);
    return handler({ ...match, service, method, parameters, headers, rawHeaders, signal, body });
  };

  const accept = (request: IncomingMessage, response: ServerResponse): void => {
    connections.get(request.socket)!.enqueue(async (signal) => {
      try {
        await send(response, await answer(request, response, signal), signal);
      } catch (error) {
        // Dropping the connection is the only way left to say that the answer is not whole.
        if (response.headersSent) throw error;
        await send(response, replyToError(error), signal);
      }
    });
  };

  const server = createServer({ maxHeaderSize: limits.headerBytesMax, keepAliveTimeout: IDLE_MS_MAX }, accept);
  // Node would silently drop the headers past a count, and those could be index entries. Their size is the bound.
  server.maxHeadersCount = 0;
  server.maxConnections = limits.connectionsMax;
  // With this, a client that asks before it sends a body can be refused without sending it.
  server.on('checkContinue', accept);
  server.on('connection', (socket: Socket) => connections.set(socket, new Connection(socket)));
  return server;
}

/** Answers a socket's requests one at a time, and cancels their work when it closes. */
class Connection {
  readonly #socket: Socket;
  readonly #closed = new AbortController();
  #last: Promise<void> = Promise.resolve();
  #waiting = 0;

  constructor(socket: Socket) {
    this.#socket = socket;
    socket.once('close', () => this.#closed.abort());
  }

  enqueue(work: (signal: AbortSignal) => Promise<void>): void {
    if (++this.#waiting > PIPELINED_MAX) this.#socket.destroy();
    this.#last = this.#last.then(async () => {
      try {
        if (!this.#socket.destroyed) await work(this.#closed.signal);
      } catch {
        this.#socket.destroy();
      }
      this.#waiting -= 1;
    });
  }
}
