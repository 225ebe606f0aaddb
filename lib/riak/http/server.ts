import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { limits } from '../../util/limits.js';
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
/** How often a client that has stopped sending, and still has no answer, is tested for having gone. */
const PROBE_MS = 500;

/** Riak's HTTP interface. The caller makes it listen, and closes it. */
export function createHttpServer(service: Service, options: HttpOptions): Server {
  const routes = routesWith(options.control);
  const bodies = new BodyReader();
  const connections = new WeakMap<Socket, Connection>();

  const answer = (request: IncomingMessage, response: ServerResponse, signal: AbortSignal): Promise<Reply> | Reply => {
    const { method = '', url = '', headers, rawHeaders } = request;
    const { controlPlane, segments, parameters } = parseTarget(url);
    checkCaller(controlPlane === undefined ? headers : { ...headers, host: controlPlane }, options.host);
    if (headers.authorization !== undefined) throw unsupported('security: send no credentials');
    const { handler, ...match } = findRoute(routes, method, segments);
    const body = (bytesMax: number): Promise<Buffer> => bodies.read(request, response, bytesMax);
    return handler({ ...match, service, method, parameters, headers, rawHeaders, signal, body });
  };

  const accept = (request: IncomingMessage, response: ServerResponse): void => {
    connections.get(request.socket)!.enqueue(response, async (signal) => {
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
  // Node would otherwise close a connection, with its requests unanswered, as soon as the client stops sending.
  Object.assign(server, { httpAllowHalfOpen: true });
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
  #current: ServerResponse | undefined;

  constructor(socket: Socket) {
    this.#socket = socket;
    socket.once('close', () => this.#closed.abort());
    socket.once('end', () => {
      if (this.#waiting === 0 || socket.destroyed) return;
      const timer = setInterval(() => this.#probe(), PROBE_MS).unref();
      socket.once('close', () => clearInterval(timer));
    });
  }

  /**
   * A client that has only stopped sending looks the same as one that has gone, until a write to it fails. An interim
   * reply is a write that every HTTP/1.1 client must pass over.
   */
  #probe(): void {
    const response = this.#current;
    if (response && !response.headersSent && response.req.httpVersion === '1.1') response.writeContinue();
  }

  enqueue(response: ServerResponse, work: (signal: AbortSignal) => Promise<void>): void {
    if (++this.#waiting > PIPELINED_MAX) this.#socket.destroy();
    this.#last = this.#last.then(async () => {
      this.#current = response;
      try {
        if (!this.#socket.destroyed) await work(this.#closed.signal);
      } catch {
        this.#socket.destroy();
      }
      this.#current = undefined;
      this.#waiting -= 1;
    });
  }
}
