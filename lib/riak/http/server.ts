import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { asBuffer } from '../../util/bytes.js';
import { limits } from '../../util/limits.js';
import { Mutex } from '../../util/mutex.js';
import { type IndexProblem, printProblem, refusalOf, unsupported } from '../service/refusal.js';
import type { Service } from '../service/service.js';
import { BodyReader, send } from './body.js';
import type { ControlRoutes } from './control.js';
import { HttpError, JsonError, type Reply, textReply } from './exchange.js';
import { checkCaller } from './guard.js';
import { findRoute, routesWith } from './routes.js';
import { parseTarget } from './target.js';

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
/** How long a stream may be idle before TCP tests whether the client's machine is still there. */
const KEEP_ALIVE_MS = 60_000;

/** Riak's HTTP interface. The caller makes it listen, and closes it. */
export function createHttpServer(service: Service, options: HttpOptions): Server {
  const routes = routesWith(options.control);
  const bodies = new BodyReader();
  const connections = new WeakMap<Socket, HttpConnection>();

  const answer = (request: IncomingMessage, response: ServerResponse, signal: AbortSignal): Promise<Reply> | Reply => {
    const { method = '', url = '', headers, rawHeaders } = request;
    const { authority, segments, parameters } = parseTarget(url);
    checkCaller(authority === undefined ? headers : { ...headers, host: authority }, options.host);
    if (headers.authorization !== undefined) throw unsupported('security: send no credentials');
    const via = headers['x-ringdex-via']?.toString();
    if (via !== undefined && !options.control)
      throw new HttpError(400, 'X-Ringdex-Via needs a server with --control\n');
    const { handler, ...match } = findRoute(routes, method, segments);
    const body = (bytesMax: number): Promise<Buffer> => bodies.read(request, response, bytesMax);
    return handler({ ...match, service, method, parameters, headers, rawHeaders, signal, via, body });
  };

  const accept = (request: IncomingMessage, response: ServerResponse): void => {
    const connection = connections.get(request.socket)!;
    connection.enqueue(response, async (signal) => {
      try {
        const reply = await answer(request, response, signal);
        if (reply.filler !== undefined) connection.probeWith(reply.filler);
        await send(response, reply, signal);
      } catch (error) {
        // Dropping the connection is the only way left to say that the answer is not whole.
        if (response.headersSent) throw error;
        const reply = replyToError(error);
        await send(response, options.control ? withOutcome(reply, error) : reply, signal);
      }
    });
  };

  const server = createServer({ maxHeaderSize: limits.headerBytesMax, keepAliveTimeout: IDLE_MS_MAX }, accept);
  // Node would silently drop the headers past a count, and those could be index entries. Their size is the bound.
  server.maxHeadersCount = 0;
  // Node would otherwise close a connection, with its requests unanswered, as soon as the client stops sending.
  Object.assign(server, { httpAllowHalfOpen: true });
  server.maxConnections = limits.connectionsMax;
  // Handling `Expect: 100-continue` here lets a request be refused before its body is sent.
  server.on('checkContinue', accept);
  server.on('connection', (socket: Socket) => connections.set(socket, new HttpConnection(socket)));
  return server;
}

/** Answers a socket's requests one at a time, and cancels their work when it closes. */
class HttpConnection {
  readonly #closed = new AbortController();
  readonly #mutex = new Mutex();
  #waiting = 0;
  #current: ServerResponse | undefined;
  #filler: string | undefined;

  constructor(private readonly socket: Socket) {
    socket.once('close', () => this.#closed.abort());
    socket.once('end', () => {
      if (this.#waiting === 0 || socket.destroyed) return;
      const timer = setInterval(() => this.#probe(), PROBE_MS).unref();
      socket.once('close', () => clearInterval(timer));
    });
  }

  /**
   * A client that has only stopped sending looks the same as one that has gone, until a write to it fails. An interim
   * reply is a write that every HTTP/1.1 client must pass over. Once the answer has begun, only its filler can be written.
   */
  #probe(): void {
    const response = this.#current;
    if (!response || response.writableEnded || response.writableNeedDrain) return;
    if (!response.headersSent && response.req.httpVersion === '1.1') response.writeContinue();
    if (response.headersSent && this.#filler !== undefined) response.write(this.#filler);
  }

  /** Keeps testing for a client that has gone, until the current answer ends. */
  probeWith(filler: string): void {
    this.#filler = filler;
    this.socket.setKeepAlive(true, KEEP_ALIVE_MS);
  }

  enqueue(response: ServerResponse, work: (signal: AbortSignal) => Promise<void>): void {
    if (++this.#waiting > PIPELINED_MAX) this.socket.destroy();
    void this.#mutex.run(async () => {
      this.#current = response;
      try {
        if (!this.socket.destroyed) await work(this.#closed.signal);
      } catch {
        this.socket.destroy();
      }
      this.#current = undefined;
      this.#filler = undefined;
      this.#waiting -= 1;
    });
  }
}

/** Tells a test whether a write that the store failed may have been stored. */
function withOutcome(reply: Reply, error: unknown): Reply {
  const { outcome } = refusalOf(error);
  return outcome ? { ...reply, headers: [...reply.headers, ['X-Ringdex-Outcome', outcome]] } : reply;
}

// Riak's status and words for each refusal.

const QUOTED_BYTES_MAX = 1024;

function replyToError(error: unknown): Reply {
  if (error instanceof JsonError) return error.reply;
  if (error instanceof HttpError) return textReply(error.status, error.message, error.headers);
  const { reason, message } = refusalOf(error);
  switch (reason.kind) {
    case 'no_type':
      return textReply(404, `Unknown bucket type: ${reason.type}`);
    case 'precommit_fail':
      return textReply(400, reason.problems.map(problemText).join(''));
    case 'bad_query':
      return textReply(400, `Invalid query: ${printProblem(reason.problem)}\n`);
    case 'bad_regex':
      return textReply(400, `Invalid term regular expression ${JSON.stringify(reason.regex)} : ${message}`);
    case 'regex_on_integer':
      return textReply(400, 'Can not use term regular expressions on integer queries');
    case 'n_val_violation':
      return textReply(400, `Specified w/dw/pw/node_confirms values invalid for bucket n value of ${reason.nVal}\n`);
    case 'zero_length':
    case 'invalid_index':
    case 'invalid':
      return textReply(400, `${message}\n`);
    case 'term_held':
      return textReply(409, `${message}\n`);
    case 'match_found':
    case 'modified':
    case 'notfound':
      return textReply(412, 'Precondition Failed\n');
    case 'too_large':
      return textReply(413, `${message}\n`);
    case 'unsupported':
      return textReply(501, `${message}\n`);
    case 'timeout':
      return textReply(503, 'request timed out\n');
    case 'unsatisfied':
      return textReply(503, `${reason.quorum.toUpperCase()}-value unsatisfied: ${reason.got}/${reason.wanted}\n`);
    case 'unavailable':
      return textReply(503, `${message}\n`);
    case 'insufficient_vnodes_available':
      return textReply(500, `Error:\n{error,insufficient_vnodes_available}\n${message}\n`);
    case 'failed':
      return textReply(500, `Error:\n${message}\n`);
  }
}

function problemText(problem: IndexProblem): string {
  const quote = (bytes: Uint8Array): string => `'${asBuffer(bytes).toString('utf8', 0, QUOTED_BYTES_MAX)}'`;
  return problem.kind === 'unknown_field_type'
    ? `Unknown field type for field: ${quote(problem.field)}.\n`
    : `Could not parse field ${quote(problem.field)}, value ${quote(problem.value)}.\n`;
}
