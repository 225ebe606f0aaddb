import type { PortableRequestOptions } from '../../api/portable-types.js';
import { messageOf, RingdexError } from '../../util/errors.js';
import { checkLimit } from '../../util/limits.js';
import { HEADER_BYTES } from '../pb/frames.js';
import { type Decoded, encodeFrame, type MessageName } from '../pb/schema.js';
import type { Address } from './address.js';
import { type Answer, Connection } from './connection.js';
import { Deadline } from './deadline.js';
import { readRefusal } from './refusal.js';
import { Slots } from './slots.js';

/** How long a host that failed is asked only after the others. */
const REST_MS = 5000;

const PROBE = encodeFrame('Get', { bucket: Buffer.from('ringdex'), key: Buffer.from('probe'), head: true });

export interface Request<Name extends MessageName> {
  /** Takes the time left, so that Riak gives up when the caller does. */
  readonly frame: (timeoutMs: number) => Buffer;
  readonly reply: Name;
  readonly isStreamed?: boolean;
  /** A repeat could add a sibling or undo a later write, so a write that has been sent is never sent again. */
  readonly isWrite?: boolean;
  /** Is given each message of a long stream, in place of the result. The timeout is then for each silence. */
  readonly take?: (message: Decoded<Name>) => void;
}

interface Host {
  readonly address: Address;
  readonly idle: Connection[];
  /** Undefined while the host is answering. */
  failedAt: number | undefined;
  /** Whether its last answer was that of a node that is booting. */
  isUnready: boolean;
}

/** Spreads requests over the hosts, and moves on from those that fail. */
export class Pool {
  readonly size: number;
  readonly #timeoutMs: number;
  readonly #hosts: Host[];
  readonly #slots: Slots;
  readonly #calls = new Set<Promise<unknown>>();
  #turn = 0;
  #isClosed = false;
  #closing: Promise<void> | undefined;

  constructor(addresses: readonly Address[], size: number, timeoutMs: number) {
    this.size = size;
    this.#timeoutMs = timeoutMs;
    this.#hosts = addresses.map((address) => ({ address, idle: [], failedAt: undefined, isUnready: false }));
    this.#slots = new Slots(size);
  }

  deadline(options: PortableRequestOptions): Deadline {
    return new Deadline(options, this.#timeoutMs);
  }

  /** Rejects unless some host takes a connection. */
  async open(): Promise<void> {
    const deadline = this.deadline({});
    const failures: RingdexError[] = [];
    for (const host of this.#hosts) {
      try {
        return void host.idle.push(await this.#borrow(host, deadline, 1 / (this.#hosts.length - failures.length)));
      } catch (cause) {
        failures.push(this.#lost(host, cause));
      }
    }
    throw together(failures);
  }

  checkOpen(): void {
    if (this.#closing) throw new RingdexError('CLOSED', 'the client is closed');
  }

  /** Runs work that `close` waits for. Every `send` belongs to some. */
  async run<Result>(work: () => Promise<Result>): Promise<Result> {
    this.checkOpen();
    const call = work();
    this.#calls.add(call);
    try {
      return await call;
    } finally {
      this.#calls.delete(call);
    }
  }

  close(): Promise<void> {
    this.#closing ??= Promise.allSettled(this.#calls).then(() => {
      this.#isClosed = true;
      this.#hosts.forEach(dropIdle);
    });
    return this.#closing;
  }

  async send<Name extends MessageName>(request: Request<Name>, deadline: Deadline): Promise<Decoded<Name>[]> {
    deadline.checkAborted();
    await this.#slots.take(deadline);
    try {
      const messages = await this.#tryHosts(request, deadline);
      deadline.noteProgress();
      return messages;
    } finally {
      this.#slots.give();
    }
  }

  async #tryHosts<Name extends MessageName>(request: Request<Name>, deadline: Deadline): Promise<Decoded<Name>[]> {
    const hosts = this.#inTurn();
    // A pooled connection can die unnoticed, so a read from a lone host has a second try, on a new one.
    if (hosts.length === 1 && !request.isWrite && hosts[0]!.idle.length > 0) hosts.push(hosts[0]!);
    const failures: RingdexError[] = [];
    for (const [at, host] of hosts.entries()) {
      deadline.checkAborted();
      if (deadline.remainingMs <= 0) throw together(failures.length > 0 ? failures : [deadline.timeout('Riak')]);
      // A silent host must leave time for the next.
      const share = (hosts[at + 1] ?? host) === host ? 1 : 0.5;
      const frame = request.frame(Math.ceil(deadline.remainingMs));
      checkLimit('frameBytesMax', frame.length - HEADER_BYTES, 'the size of the request');
      const unready = request.isWrite && host.isUnready ? await this.#probe(host, deadline, share) : undefined;
      const result = unready ?? (await this.#ask(host, request, frame, deadline, share));
      if (Array.isArray(result)) return result;
      failures.push(result);
    }
    throw together(failures);
  }

  /** A booting node answers pings, so only a read shows that it is ready for a write. Returns the failure if it is not. */
  async #probe(host: Host, deadline: Deadline, share: number): Promise<RingdexError | undefined> {
    try {
      const result = await this.#ask(host, { frame: () => PROBE, reply: 'GetReply' }, PROBE, deadline, share);
      return host.isUnready && !Array.isArray(result) ? result : undefined;
    } catch (error) {
      // Any other refusal comes from a node that has started.
      if (host.isUnready) throw error;
      return undefined;
    }
  }

  /** Returns a failure after which another host may be asked, and throws any other. */
  async #ask<Name extends MessageName>(
    host: Host,
    request: Request<Name>,
    frame: Buffer,
    deadline: Deadline,
    share: number,
  ): Promise<Decoded<Name>[] | RingdexError> {
    const { label } = host.address;
    const { isWrite = false } = request;
    let connection: Connection | undefined;
    let answer: Answer<Name>;
    try {
      connection = await this.#borrow(host, deadline, share);
      answer = await awaitAnswer(connection, request, frame, deadline, label, isWrite ? 1 : share);
    } catch (cause) {
      connection?.close();
      const isAborted = cause instanceof RingdexError && cause.code === 'ABORTED';
      const error = isAborted ? cause : this.#lost(host, cause);
      if (isWrite && connection) throw Object.assign(error, { outcome: 'unknown' });
      if (isAborted) throw error;
      return error;
    }
    host.failedAt = undefined;
    host.isUnready = false;
    this.#slots.noteAnswer();
    // Riak may close the socket after an error, or send what was left of a stream.
    if ('refusal' in answer || this.#isClosed) connection.close();
    else host.idle.push(connection);
    if ('messages' in answer) return answer.messages;
    const { error, isEarly, isLocal, isUnready } = readRefusal(label, answer.refusal);
    if (isUnready) rest(Object.assign(host, { isUnready }));
    if (isWrite && !(isEarly && isLocal)) throw Object.assign(error, { outcome: isEarly ? 'not-applied' : 'unknown' });
    if (!isLocal) throw error;
    return error;
  }

  async #borrow(host: Host, deadline: Deadline, share: number): Promise<Connection> {
    for (let idle; (idle = host.idle.pop()); ) if (idle.isOpen) return idle;
    const connection = new Connection(host.address);
    // A hung host still takes connections, so one that has failed must answer a ping before it is given a write.
    const ping = (): Promise<unknown> => connection.exchange(encodeFrame('Ping', {}), 'PingReply', false);
    const ready = host.failedAt === undefined ? connection.opened : connection.opened.then(ping);
    try {
      await deadline.race<unknown>(ready, `a connection to ${host.address.label}`, share);
      return connection;
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  #inTurn(): Host[] {
    const now = performance.now();
    const isResting = ({ failedAt }: Host): boolean => failedAt !== undefined && now < failedAt + REST_MS;
    const ready = this.#hosts.filter((host) => !isResting(host));
    const first = this.#turn++ % Math.max(1, ready.length);
    const hosts = [...ready.slice(first), ...ready.slice(0, first), ...this.#hosts.filter(isResting)];
    // One request finds out whether a host is back, while the others go on avoiding it.
    if (hosts[0]!.failedAt !== undefined) hosts[0]!.failedAt = now;
    return hosts;
  }

  #lost(host: Host, cause: unknown): RingdexError {
    rest(host);
    if (cause instanceof RingdexError && cause.code === 'TIMEOUT') return cause;
    const detail = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
    const reason = detail.includes(HTTP_AS_LENGTH)
      ? 'that port speaks HTTP, and a riak:// address needs the Protocol Buffers port'
      : detail;
    return new RingdexError('QUORUM_UNMET', `no answer from Riak at ${host.address.label}: ${reason}`, { cause });
  }
}

async function awaitAnswer<Name extends MessageName>(
  connection: Connection,
  { reply, isStreamed = false, take }: Request<Name>,
  frame: Buffer,
  deadline: Deadline,
  label: string,
  share: number,
): Promise<Answer<Name>> {
  let hasHeard = false;
  const hear = (message: Decoded<Name>): void => {
    hasHeard = true;
    take!(message);
  };
  const answer = connection.exchange(frame, reply, isStreamed, take && hear);
  for (;;) {
    try {
      return await deadline.race(answer, label, share);
    } catch (error) {
      if (!hasHeard || !(error instanceof RingdexError) || error.code !== 'TIMEOUT') throw error;
      hasHeard = false;
      deadline.renew();
    }
  }
}

function rest(host: Host): void {
  host.failedAt = performance.now();
  dropIdle(host);
}

function dropIdle({ idle }: Host): void {
  for (const connection of idle.splice(0)) connection.close();
}

/** The last failure gives the code, and the message names them all. */
function together(failures: readonly RingdexError[]): RingdexError {
  const { code, cause } = failures.at(-1)!;
  return new RingdexError(code, [...new Set(failures.map(({ message }) => message))].join('; '), { cause });
}

/** What the start of an HTTP reply reads as, taken for a frame's length. */
const HTTP_AS_LENGTH = String(Buffer.from('HTTP').readUInt32BE());
