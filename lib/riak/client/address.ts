import { invalidArgument, RingdexError, show } from '../../util/errors.js';

export interface Address {
  readonly host: string;
  readonly port: number;
  /** For messages. */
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
