import { createServer, type Server, type Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../../util/errors.js';
import { limits } from '../../util/limits.js';
import { printBinary, printProblem, type Refusal, refusalOf } from '../service/refusal.js';
import type { Service } from '../service/service.js';
import { type Frame, type FrameBudget, FrameReader } from './frames.js';
import { answerFrame, type FrameStream, type Session } from './handlers.js';
import { encodeFrame, type MessageName, nameOfCode } from './schema.js';

/**
 * Makes a server that is not yet listening. Destroying one of its sockets cancels that client's query.
 * `budget` bounds what the frames of all connections hold together while they arrive.
 */
export function createPbServer(
  service: Service,
  budget: FrameBudget = { bytesFree: 8 * limits.frameBytesMax },
): Server {
  return createServer({ allowHalfOpen: true, noDelay: true, keepAlive: true }, (socket) => {
    service.requestStats.add('pbc_connects');
    new PbConnection(socket, service, budget).start();
  });
}

/** The socket is read during a request, to notice a client that leaves, until this many bytes are waiting. */
const BACKLOG_BYTES_MAX = 64 << 10;
/** Closing with input unread resets the connection, which could lose the last frame. So the close waits this long. */
const LINGER_MS = 1000;
const INTERRUPTED = 'A request arrived while a reply was still streaming';

/** Answers one client's requests one at a time, in order, and no faster than the client reads. */
class PbConnection {
  readonly #session: Session;
  readonly #left = new AbortController();
  readonly #reader: FrameReader;
  #state: 'idle' | 'answering' | 'streaming' = 'idle';
  #isClosing = false;
  #hasInputEnded = false;
  #wakeWriter: (() => void) | undefined;

  constructor(
    private readonly socket: Socket,
    service: Service,
    budget: FrameBudget,
  ) {
    this.#reader = new FrameReader(budget);
    this.#session = { service, signal: this.#left.signal, clientId: new Uint8Array(4) };
  }

  start(): void {
    this.socket
      .on('data', (chunk) => this.#receive(chunk))
      .on('drain', () => this.#wakeWriter?.())
      .on('end', () => this.#inputEnded())
      .on('error', () => this.#stop())
      .on('close', () => this.#stop());
  }

  #receive(chunk: Buffer): void {
    if (this.#isClosing) return;
    if (this.#state === 'streaming') return this.#close(errorFrame(INTERRUPTED));
    this.#reader.push(chunk);
    if (this.#state === 'idle') void this.#answerAll();
    else if (this.#reader.buffered > BACKLOG_BYTES_MAX) this.socket.pause();
  }

  /** A client that has only stopped sending looks the same as one that has gone, until a write to it fails. */
  #inputEnded(): void {
    this.#hasInputEnded = true;
    if (this.#state === 'idle') this.#close();
  }

  async #answerAll(): Promise<void> {
    try {
      for (let frame = this.#reader.next(); frame; frame = this.#reader.next()) {
        this.#state = 'answering';
        const last = await this.#reply(frame);
        this.#state = 'answering';
        if (!this.#send(last)) await this.#drained();
        if (this.#isClosing) return;
      }
    } catch (error) {
      // Past a bad length there is no telling where a frame starts. HTTP and TLS end here: their first bytes read as
      // a length over the limit, so a web page cannot slip a frame into the body of a request to this port.
      return this.#close(errorFrame(messageOf(error)));
    }
    this.#state = 'idle';
    if (this.#hasInputEnded) this.#close();
    else this.socket.resume();
  }

  /** Resolves to the frame that ends the reply, which is an error frame if anything at all went wrong. */
  async #reply(frame: Frame): Promise<Buffer> {
    try {
      const reply = answerFrame(frame, this.#session);
      return await (Symbol.asyncIterator in reply ? this.#stream(reply) : reply);
    } catch (error) {
      return refusalFrame(error, nameOfCode(frame.code));
    }
  }

  async #stream(frames: FrameStream): Promise<Buffer> {
    this.#state = 'streaming';
    if (this.#reader.buffered > 0) this.#close(errorFrame(INTERRUPTED));
    this.socket.resume();
    while (!this.#isClosing) {
      const { done, value } = await frames.next();
      if (done) return value;
      // Rows from memory and a fast reader would otherwise keep the event loop from other clients.
      await (this.#send(value) ? nextTurn() : this.#drained());
    }
    return (await frames.return(Buffer.alloc(0))).value;
  }

  /** Returns false if the caller must wait for the client to catch up. */
  #send(frame: Buffer): boolean {
    return this.#isClosing || this.socket.write(frame);
  }

  #drained(): Promise<void> {
    return new Promise((resolve) => {
      this.#wakeWriter = resolve;
    });
  }

  #close(last?: Buffer): void {
    if (this.#isClosing) return;
    if (last) this.socket.write(last);
    this.#stop();
    const timer = setTimeout(() => this.socket.destroy(), LINGER_MS).unref();
    this.socket
      .once('close', () => clearTimeout(timer))
      .resume()
      .end();
  }

  #stop(): void {
    this.#isClosing = true;
    this.#reader.clear();
    this.#left.abort();
    this.#wakeWriter?.();
  }
}

// Refusals in the words of Riak's error frames, which clients match.

const OVER_LIMIT = / is (\d+), over the limit of \d+ \((valueBytesMax|objectBytesMax|siblingsMax)\)/;

function errorFrame(text: string): Buffer {
  return encodeFrame('Error', { errmsg: Buffer.from(text), errcode: 0 });
}

function refusalFrame(error: unknown, request: MessageName | undefined): Buffer {
  return errorFrame(refusalText(refusalOf(error), request));
}

/** Where Riak has no text for a cause, or crashes on it, the refusal's own message is sent. */
function refusalText({ reason, message }: Refusal, request: MessageName | undefined): string {
  switch (reason.kind) {
    case 'no_type':
      if (request === 'GetTypeProps') return `Invalid bucket type: ${printBinary(Buffer.from(reason.type))}`;
      if (request === 'SetTypeProps') return 'Invalid bucket properties: not_active';
      return request === 'Get' || request === 'Put' || request === 'Delete'
        ? 'no_type'
        : `No bucket-type named '${reason.type}'`;
    case 'precommit_fail':
      return `{precommit_fail,[${reason.problems.map(printProblem).join(',')}]}`;
    // Clients know a failed pre-commit hook as a write that was refused for its content, and not stored.
    case 'invalid_index':
    case 'term_held':
      return `{precommit_fail,{${reason.kind},${JSON.stringify(message)}}}`;
    case 'bad_query':
      return `Invalid query: ${printProblem(reason.problem)}`;
    case 'bad_regex':
      return `Invalid term regular expression ${JSON.stringify(reason.regex)} : ${message}`;
    case 'regex_on_integer':
      return 'Can not use term regular expression in integer query';
    case 'n_val_violation':
      return `{n_val_violation,${reason.nVal}}`;
    case 'unsatisfied':
      return `{${reason.quorum}_val_unsatisfied,${reason.wanted},${reason.got}}`;
    case 'match_found':
    case 'modified':
    case 'notfound':
      return reason.kind;
    case 'timeout':
      return request === 'Index' ? '{error,timeout}' : 'timeout';
    case 'insufficient_vnodes_available':
      return '{error,insufficient_vnodes_available}';
    case 'too_large': {
      const [, size, limit] = OVER_LIMIT.exec(message) ?? [];
      if (limit === undefined) return message;
      return `{${limit === 'siblingsMax' ? 'too_many_siblings' : 'too_large'},${size}}`;
    }
    case 'invalid':
      return request === 'SetProps' || request === 'SetTypeProps' ? `Invalid bucket properties: ${message}` : message;
    default:
      return message;
  }
}
