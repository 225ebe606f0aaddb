import type { PortableRequestOptions } from '../../api/portable-types.js';
import { messageOf, RingdexError } from '../../util/errors.js';
import { checkLimit } from '../../util/limits.js';
import { type Admit, Semaphore } from '../../util/semaphore.js';
import { HEADER_BYTES } from '../pb/frames.js';
import { type Decoded, type Encodable, encodeFrame, type MessageName } from '../pb/schema.js';
import { hasCode } from '../service/refusal.js';
import { type Address, type Answer, Connection } from './connection.js';
import { parseErrorReply } from './errors.js';
import { CallTimer } from './timer.js';

/** How long a host that failed is asked only after the others. */
const AVOID_MS = 5000;

const PROBE = encodeFrame('Get', { bucket: Buffer.from('ringdex'), key: Buffer.from('probe'), head: true });

type CallName = 'Get' | 'GetWhole' | 'Put' | 'Delete' | 'GetProps' | 'ServerInfo';

interface Request<Name extends MessageName> {
  /** Encodes the request with the time left, so that Riak gives up when the caller does. */
  readonly frame: (timeoutMs: number) => Buffer;
  readonly reply: Name;
  readonly isStreamed?: boolean;
  /** A repeat could add a sibling or undo a later write, so a write that has been sent is never sent again. */
  readonly isWrite?: boolean;
  /** Receives each message of a long stream, in place of the result. The timeout then bounds each gap between them. */
  readonly take?: (message: Decoded<Name>) => void;
}

interface Host {
  readonly address: Address;
  readonly idle: Connection[];
  /** When the host last failed, or undefined while it is answering. */
  failedAt: number | undefined;
  /** Whether its last answer was that of a node that is booting. */
  isBooting: boolean;
}

/** Spreads requests over the hosts, and moves on from those that fail. */
export class Pool {
  readonly #hosts: Host[];
  readonly #permits: Semaphore;
  readonly #calls = new Set<Promise<unknown>>();
  /** When any host last answered. */
  #answeredAt = 0;
  #turn = 0;
  #isClosed = false;
  #closing: Promise<void> | undefined;

  constructor(
    addresses: readonly Address[],
    readonly size: number,
    private readonly timeoutMs: number,
  ) {
    this.#hosts = addresses.map((address) => ({ address, idle: [], failedAt: undefined, isBooting: false }));
    this.#permits = new Semaphore(size);
  }

  startTimer(options: PortableRequestOptions): CallTimer {
    return new CallTimer(options, this.timeoutMs);
  }

  /** Rejects unless some host takes a connection. */
  async open(): Promise<void> {
    const timer = this.startTimer({});
    const failures: RingdexError[] = [];
    for (const host of this.#hosts) {
      try {
        return void host.idle.push(await this.#borrow(host, timer, 1 / (this.#hosts.length - failures.length)));
      } catch (cause) {
        failures.push(this.#unreachable(host, cause));
      }
    }
    throw combineFailures(failures);
  }

  checkOpen(): void {
    if (this.#closing) throw new RingdexError('CLOSED', 'the client is closed');
  }

  /** Runs work that `close` waits for. Every `send` and `call` must be made inside such work. */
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

  /** Sends a request that has a single reply. If the message has a `timeout` field, that is set to the time left. */
  async call<Name extends CallName>(
    name: Name,
    message: Encodable<Name>,
    timer: CallTimer,
  ): Promise<Decoded<`${Name}Reply`>> {
    // Spreading objects of many shapes is several times slower than assigning them.
    const frame = (timeout: number): Buffer => encodeFrame(name, Object.assign({ timeout }, message));
    const isWrite = name === 'Put' || name === 'Delete';
    const [reply] = await this.send({ frame, reply: `${name}Reply` as const, isWrite }, timer);
    return reply!;
  }

  async send<Name extends MessageName>(request: Request<Name>, timer: CallTimer): Promise<Decoded<Name>[]> {
    timer.checkAborted();
    await this.#permits.enter({ queue: (join) => this.#awaitPermit(join, timer) });
    try {
      const messages = await this.#tryHosts(request, timer);
      timer.noteProgress();
      return messages;
    } finally {
      this.#permits.leave(undefined);
    }
  }

  /** Under the default timeout, time in the queue does not count for as long as the requests ahead get answers. */
  async #awaitPermit(join: (admit: Admit) => void, timer: CallTimer): Promise<void> {
    let isWaiting = true;
    let isAdmitted = false;
    const admitted = new Promise<void>((resolve) =>
      join(() => {
        resolve();
        return (isAdmitted = isWaiting);
      }),
    );
    for (;;) {
      try {
        await timer.race(admitted, 'a free connection');
        return timer.noteProgress(this.#answeredAt);
      } catch (error) {
        timer.noteProgress(this.#answeredAt);
        if (hasCode(error, 'TIMEOUT') && timer.remainingMs > 0) continue;
        isWaiting = false;
        // The permit may have come just as the wait ended.
        if (isAdmitted) this.#permits.leave(undefined);
        throw error;
      }
    }
  }

  async #tryHosts<Name extends MessageName>(request: Request<Name>, timer: CallTimer): Promise<Decoded<Name>[]> {
    const hosts = this.#hostsInOrder();
    // A pooled connection can die unnoticed, so a read from a lone host has a second try, on a new one.
    if (hosts.length === 1 && !request.isWrite && hosts[0]!.idle.length > 0) hosts.push(hosts[0]!);
    const failures: RingdexError[] = [];
    for (const [at, host] of hosts.entries()) {
      timer.checkAborted();
      if (timer.remainingMs <= 0) throw combineFailures(failures.length > 0 ? failures : [timer.timeout('Riak')]);
      // A host gets only half of the time left if another follows, so that a silent one cannot use it all.
      const share = (hosts[at + 1] ?? host) === host ? 1 : 0.5;
      const frame = request.frame(Math.ceil(timer.remainingMs));
      checkLimit('frameBytesMax', frame.length - HEADER_BYTES, 'the size of the request');
      const unready = request.isWrite && host.isBooting ? await this.#probe(host, timer, share) : undefined;
      const result = unready ?? (await this.#ask(host, request, frame, timer, share));
      if (Array.isArray(result)) return result;
      failures.push(result);
    }
    throw combineFailures(failures);
  }

  /** A booting node answers pings, so only a read shows that it is ready for a write. Returns the failure if it is not. */
  async #probe(host: Host, timer: CallTimer, share: number): Promise<RingdexError | undefined> {
    try {
      const result = await this.#ask(host, { frame: () => PROBE, reply: 'GetReply' }, PROBE, timer, share);
      return host.isBooting && !Array.isArray(result) ? result : undefined;
    } catch (error) {
      // Any other refusal comes from a node that has started.
      if (host.isBooting) throw error;
      return undefined;
    }
  }

  /** Resolves to the reply, or to a failure after which another host may be asked. It throws any other failure. */
  async #ask<Name extends MessageName>(
    host: Host,
    request: Request<Name>,
    frame: Buffer,
    timer: CallTimer,
    share: number,
  ): Promise<Decoded<Name>[] | RingdexError> {
    const { label } = host.address;
    const { isWrite = false } = request;
    let connection: Connection | undefined;
    let answer: Answer<Name>;
    try {
      connection = await this.#borrow(host, timer, share);
      answer = await awaitAnswer(connection, request, frame, timer, label, isWrite ? 1 : share);
    } catch (cause) {
      connection?.close();
      const isAborted = hasCode(cause, 'ABORTED');
      const error = isAborted ? cause : this.#unreachable(host, cause);
      if (isWrite && connection) throw Object.assign(error, { outcome: 'unknown' });
      if (isAborted) throw error;
      return error;
    }
    host.failedAt = undefined;
    host.isBooting = false;
    this.#answeredAt = performance.now();
    // Riak may close the socket after an error, or send what was left of a stream.
    if ('refusal' in answer || this.#isClosed) connection.close();
    else host.idle.push(connection);
    if ('messages' in answer) return answer.messages;
    const { error, isBeforeWrite, isHostOnly, isBooting } = parseErrorReply(label, answer.refusal);
    if (isBooting) markFailed(Object.assign(host, { isBooting }));
    if (isWrite && !(isBeforeWrite && isHostOnly))
      throw Object.assign(error, { outcome: isBeforeWrite ? 'not-applied' : 'unknown' });
    if (!isHostOnly) throw error;
    return error;
  }

  async #borrow(host: Host, timer: CallTimer, share: number): Promise<Connection> {
    for (let idle; (idle = host.idle.pop()); ) if (idle.isOpen) return idle;
    const connection = new Connection(host.address);
    // A hung host still takes connections, so one that has failed must answer a ping before it is given a write.
    const ping = (): Promise<unknown> => connection.exchange(encodeFrame('Ping', {}), 'PingReply', false);
    const ready = host.failedAt === undefined ? connection.opened : connection.opened.then(ping);
    try {
      await timer.race<unknown>(ready, `a connection to ${host.address.label}`, share);
      return connection;
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  #hostsInOrder(): Host[] {
    const now = performance.now();
    const isAvoided = ({ failedAt }: Host): boolean => failedAt !== undefined && now < failedAt + AVOID_MS;
    const ready = this.#hosts.filter((host) => !isAvoided(host));
    const first = this.#turn++ % Math.max(1, ready.length);
    const hosts = [...ready.slice(first), ...ready.slice(0, first), ...this.#hosts.filter(isAvoided)];
    // One request finds out whether a host is back, while the others go on avoiding it.
    if (hosts[0]!.failedAt !== undefined) hosts[0]!.failedAt = now;
    return hosts;
  }

  #unreachable(host: Host, cause: unknown): RingdexError {
    markFailed(host);
    if (hasCode(cause, 'TIMEOUT')) return cause;
    const detail = messageOf((cause as Partial<AggregateError> | undefined)?.errors?.[0] ?? cause);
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
  timer: CallTimer,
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
      return await timer.race(answer, label, share);
    } catch (error) {
      if (!hasHeard || !hasCode(error, 'TIMEOUT')) throw error;
      hasHeard = false;
      timer.renew();
    }
  }
}

function markFailed(host: Host): void {
  host.failedAt = performance.now();
  dropIdle(host);
}

function dropIdle({ idle }: Host): void {
  for (const connection of idle.splice(0)) connection.close();
}

/** The last failure gives the code, and the message names them all. */
function combineFailures(failures: readonly RingdexError[]): RingdexError {
  const { code, cause } = failures.at(-1)!;
  return new RingdexError(code, [...new Set(failures.map(({ message }) => message))].join('; '), { cause });
}

/** The frame length that the first four bytes of an HTTP reply would stand for. */
const HTTP_AS_LENGTH = String(Buffer.from('HTTP').readUInt32BE());
