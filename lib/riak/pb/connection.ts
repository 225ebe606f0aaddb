// One client's socket: requests are answered one at a time, in order, and no faster than the client reads.
import type { Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../../util/errors.js';
import type { Service } from '../service/service.js';
import { errorFrame, refusalFrame } from './errors.js';
import { type Frame, type FrameBudget, FrameReader } from './frames.js';
import { answer } from './requests.js';
import { nameOfCode } from './schema.js';
import type { FrameStream, Session } from './session.js';

/** Reading goes on behind a request, to notice a client that leaves, until this much is waiting. */
const BACKLOG_BYTES_MAX = 64 << 10;
/** Closing with input unread resets the connection, which could lose the last frame. The client gets this long. */
const LINGER_MS = 1000;
const INTERRUPTED = 'A request arrived while a reply was still streaming';

export class Connection {
  readonly #socket: Socket;
  readonly #session: Session;
  readonly #left = new AbortController();
  readonly #reader: FrameReader;
  #state: 'idle' | 'answering' | 'streaming' = 'idle';
  #isClosing = false;
  #hasInputEnded = false;
  #wakeWriter: (() => void) | undefined;

  constructor(socket: Socket, service: Service, budget: FrameBudget) {
    this.#reader = new FrameReader(budget);
    this.#socket = socket;
    this.#session = { service, signal: this.#left.signal, clientId: new Uint8Array(4) };
  }

  start(): void {
    this.#socket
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
    else if (this.#reader.buffered > BACKLOG_BYTES_MAX) this.#socket.pause();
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
    else this.#socket.resume();
  }

  /** Resolves to the frame that ends the reply, which is an error frame if anything at all went wrong. */
  async #reply(frame: Frame): Promise<Buffer> {
    try {
      const reply = answer(frame, this.#session);
      return await (Symbol.asyncIterator in reply ? this.#stream(reply) : reply);
    } catch (error) {
      return refusalFrame(error, nameOfCode(frame.code));
    }
  }

  async #stream(frames: FrameStream): Promise<Buffer> {
    this.#state = 'streaming';
    if (this.#reader.buffered > 0) this.#close(errorFrame(INTERRUPTED));
    this.#socket.resume();
    while (!this.#isClosing) {
      const { done, value } = await frames.next();
      if (done) return value;
      // Rows from memory and a fast reader would otherwise keep the event loop from other clients.
      await (this.#send(value) ? nextTurn() : this.#drained());
    }
    return (await frames.return(Buffer.alloc(0))).value;
  }

  /** False if the caller is to wait for the client to catch up. */
  #send(frame: Buffer): boolean {
    return this.#isClosing || this.#socket.write(frame);
  }

  #drained(): Promise<void> {
    return new Promise((resolve) => {
      this.#wakeWriter = resolve;
    });
  }

  #close(last?: Buffer): void {
    if (this.#isClosing) return;
    if (last) this.#socket.write(last);
    this.#stop();
    const timer = setTimeout(() => this.#socket.destroy(), LINGER_MS).unref();
    this.#socket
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
