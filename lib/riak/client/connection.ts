import { connect, type Socket } from 'node:net';
import { invalidArgument, RingdexError, show } from '../../util/errors.js';
import { type Frame, FrameReader } from '../pb/frames.js';
import { CODES, decodeBody, type Decoded, type MessageName } from '../pb/schema.js';

/** The frames of a reply, or the text of the error frame that ended it. */
export type Answer<Name extends MessageName> = { readonly messages: Decoded<Name>[] } | { readonly refusal: string };

/** One socket, which carries one request at a time. Replies carry no ids, so unexpected bytes close it. */
export class Connection {
  /** Rejects if the host cannot be reached. */
  readonly opened: Promise<void>;
  readonly #socket: Socket;
  readonly #reader = new FrameReader();
  #receive: ((frame: Frame) => void) | undefined;
  #fail: ((error: unknown) => void) | undefined;

  constructor({ host, port }: Address) {
    // The socket is unref'd so that an idle client lets the process exit. During a call, its timer keeps it alive.
    const socket = connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 }).unref();
    this.#socket = socket;
    this.opened = new Promise((resolve, reject) => {
      this.#fail = reject;
      socket.once('connect', resolve);
    });
    socket.on('data', (chunk) => this.#read(chunk));
    socket.on('error', (error) => this.close(error));
    socket.on('end', () => this.close(new Error('the host closed the connection')));
  }

  get isOpen(): boolean {
    return !this.#socket.destroyed;
  }

  /**
   * A streamed reply ends with the frame that says `done`. If `take` is given, it gets each message instead.
   * An error frame resolves to a `refusal`: the promise rejects only if the connection is lost.
   */
  exchange<Name extends MessageName>(
    request: Buffer,
    reply: Name,
    isStreamed: boolean,
    take?: (message: Decoded<Name>) => void,
  ): Promise<Answer<Name>> {
    return new Promise((resolve, reject) => {
      if (!this.isOpen) throw new Error('the host closed the connection');
      const messages: Decoded<Name>[] = [];
      const finish = (answer: Answer<Name>): void => {
        this.#receive = this.#fail = undefined;
        resolve(answer);
      };
      this.#fail = reject;
      this.#receive = ({ code, body }): void => {
        if (code === CODES.Error) return finish({ refusal: decodeBody('Error', body).errmsg.toString() });
        if (code !== CODES[reply]) throw new Error(`the reply has message code ${code}, not ${CODES[reply]}`);
        const message = decodeBody(reply, body);
        if (take) take(message);
        else messages.push(message);
        if (!isStreamed || (message as { done?: boolean }).done) finish({ messages });
      };
      this.#socket.write(request);
    });
  }

  close(reason: unknown = new Error('the connection was closed')): void {
    this.#socket.destroy();
    this.#fail?.(reason);
    this.#receive = this.#fail = undefined;
  }

  #read(chunk: Buffer): void {
    try {
      this.#reader.push(chunk);
      for (let frame; this.#receive && (frame = this.#reader.next()); ) this.#receive(frame);
      if (!this.#receive && this.#reader.buffered > 0) throw new Error('the host sent what nobody asked for');
    } catch (error) {
      this.close(error);
    }
  }
}

export interface Address {
  readonly host: string;
  readonly port: number;
  /** The host and port, as error messages show them. */
  readonly label: string;
}

const SCHEME = 'riak://';
const DEFAULT_PORT = 8087;
const HOST_AND_PORT = /^(\[[\da-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?$/i;
const FORM = 'riak://host:port, or riak://one:port,two:port for several hosts';

/** The distinct hosts that one address, or a list of them, names. */
export function parseAddresses(given: unknown): Address[] {
  const addresses = (Array.isArray(given) ? given : [given]).flatMap(parseAddress);
  if (addresses.length === 0) throw invalidArgument(`connect needs at least one address: ${FORM}`);
  return [...new Map(addresses.map((address) => [address.label, address])).values()];
}

function parseAddress(url: unknown): Address[] {
  // The address is left out of this message, since it may hold a password.
  if (typeof url === 'string' && url.includes('@')) {
    throw new RingdexError(
      'UNSUPPORTED',
      "an address cannot hold a user or password: Riak's security is not supported",
    );
  }
  const malformed = (): RingdexError => invalidArgument(`an address must be ${FORM}, not ${show(url)}`);
  if (typeof url !== 'string' || !url.startsWith(SCHEME)) throw malformed();
  const hosts = url.slice(SCHEME.length).replace(/\/$/, '').split(',');
  return hosts.map((text) => {
    const [, host, digits] = HOST_AND_PORT.exec(text) ?? [];
    const port = digits === undefined ? DEFAULT_PORT : Number(digits);
    if (host === undefined || port < 1 || port > 65_535) throw malformed();
    return { host: host.replace(/^\[|\]$/g, ''), port, label: `${host}:${port}` };
  });
}
