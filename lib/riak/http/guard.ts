// Keeps web pages out. There is no authentication, so a browser on the same machine is the way in for a stranger.
import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { show } from '../../util/errors.js';
import { type Header, HttpError } from './exchange.js';

/** These go on every reply, so that a browser neither runs a stored value nor lets another page embed it. */
export const SECURITY_HEADERS: readonly Header[] = [
  ['X-Content-Type-Options', 'nosniff'],
  ['Content-Security-Policy', "sandbox; default-src 'none'; frame-ancestors 'none'"],
  ['Cross-Origin-Resource-Policy', 'same-origin'],
];

/** Throws unless the request could have come from a program, or from the address bar. */
export function checkCaller(headers: IncomingHttpHeaders, boundHost: string): void {
  const { host, origin, referer, 'sec-fetch-site': site } = headers;
  if (host !== undefined && !isOwnHost(host.toLowerCase(), boundHost.toLowerCase())) refuse('Host', host);
  const isOwn = (url: string): boolean => host !== undefined && originOf(url) === (originOf(`http://${host}`) ?? '');
  if (origin !== undefined && !isOwn(origin)) refuse('Origin', origin);
  if (referer !== undefined && !isOwn(referer)) refuse('Referer', referer);
  if (site !== undefined && site !== 'none' && site !== 'same-origin') refuse('Sec-Fetch-Site', site);
}

/**
 * A stranger can point a name of theirs at this address, and their page is then of the same origin. They cannot do
 * that with an address, nor with a name of one label, which is how containers know one another.
 */
function isOwnHost(header: string, boundHost: string): boolean {
  const match = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d{1,5})?$/.exec(header);
  const name = match?.[1] ?? match?.[2];
  if (name === undefined) return false;
  if (name === boundHost || isLoopback(name)) return true;
  return !isLoopback(boundHost) && (isIP(name) !== 0 || !name.includes('.') || name === hostname().toLowerCase());
}

function isLoopback(name: string): boolean {
  return name === 'localhost' || name === '::1' || (isIP(name) === 4 && name.startsWith('127.'));
}

function originOf(url: string): string | undefined {
  return URL.canParse(url) ? new URL(url).origin : undefined;
}

function refuse(name: string, value: unknown): never {
  throw new HttpError(403, `Forbidden: ${name} ${show(value)} is not this server's, and web pages may not use it\n`);
}
