// What a route is given and what it gives back. Routes never touch the socket.
import type { IncomingHttpHeaders } from 'node:http';
import type { ByteString } from '../../util/bytes.js';
import type { Service } from '../service/service.js';

export type Header = readonly [name: string, value: ByteString];

export interface Request {
  readonly service: Service;
  readonly method: string;
  /** From a leading `/types/T`. */
  readonly type: Uint8Array | undefined;
  /** The decoded segments that the route's `:name`s and final `*` stand for, in order. */
  readonly names: readonly Uint8Array[];
  /** Whether the path is of the old form, under `/riak`. */
  readonly isOldForm: boolean;
  readonly parameters: ReadonlyMap<string, ByteString>;
  readonly headers: IncomingHttpHeaders;
  /** Names and values in turn, as they were sent. */
  readonly rawHeaders: readonly string[];
  /** Aborts when the client leaves. */
  readonly signal: AbortSignal;
  /** The node that `X-Ringdex-Via` names. */
  readonly via: string | undefined;
  body(bytesMax: number): Promise<Buffer>;
}

export interface Reply {
  readonly status: number;
  readonly headers: readonly Header[];
  /** A generator is read only as fast as the client reads. */
  readonly body?: readonly Uint8Array[] | AsyncGenerator<string, void>;
  /** Whether to send the status at once. If not, an early failure of the generator is sent as an error status. */
  readonly isStream?: boolean;
  /** Text that means nothing between two chunks. A stream that may be idle needs it, to find that its client has gone. */
  readonly filler?: string;
}

export type Handler = (request: Request) => Reply | Promise<Reply>;

/** A refusal that only HTTP has. The message is the whole body. */
export class HttpError extends Error {
  override readonly name = 'HttpError';

  constructor(
    readonly status: number,
    message: string,
    readonly headers: readonly Header[] = [],
  ) {
    super(message);
  }
}

/** A refusal from a route that is ringdex's own, whose body is `{"error":{...}}`. */
export class JsonError extends Error {
  override readonly name = 'JsonError';
  readonly reply: Reply;

  constructor(
    status: number,
    readonly details: { code: string; message: string; partitions?: readonly number[] | undefined },
    headers: readonly Header[] = [],
  ) {
    super(details.message);
    this.reply = { ...jsonReply({ error: details }, status), headers: [JSON_TYPE, ...headers] };
  }
}

/** The bound on a JSON body of props or of a control call. */
export const JSON_BYTES_MAX = 1 << 20;
export const JSON_TYPE: Header = ['Content-Type', 'application/json'];

/** Riak names a content type even when there is no content, and some clients fail without one. */
export function noContent(contentType: ByteString = 'application/json'): Reply {
  return { status: 204, headers: [['Content-Type', contentType]] };
}

export function textReply(status: number, text: string, headers: readonly Header[] = []): Reply {
  return { status, headers: [['Content-Type', 'text/plain'], ...headers], body: [Buffer.from(text)] };
}

export function jsonReply(value: unknown, status = 200): Reply {
  return { status, headers: [JSON_TYPE], body: [Buffer.from(JSON.stringify(value ?? null))] };
}

export function notFound(): HttpError {
  return new HttpError(404, 'not found\n');
}

/** The type and subtype of a `Content-Type`, in lower case. */
export function mediaTypeOf(header: string | undefined): string {
  return (header ?? '').split(';', 1)[0]!.trim().toLowerCase();
}

/**
 * Picks the offer that `Accept` weighs highest, by the most specific range that matches, and the earlier on a tie.
 * `negotiator` would refuse `Accept: application/json; charset=utf-8`, and every request for a type without a slash.
 */
export function negotiate(accept: string | undefined, offers: readonly string[]): string | undefined {
  if (!accept) return offers[0];
  const ranges = accept.split(',').map((range) => ({
    type: mediaTypeOf(range),
    weight: Number(/;[ \t]?q=([\d.]+)/i.exec(range)?.[1] ?? 1),
  }));
  let best: { offer: string; weight: number; vagueness: number } | undefined;
  for (const offer of offers) {
    const forms = [offer, `${offer.split('/', 1)[0]}/*`, '*/*', '*'];
    const vagueness = forms.findIndex((form) => ranges.some(({ type }) => type === form));
    const weight = ranges.find(({ type }) => type === forms[vagueness])?.weight ?? 0;
    const isBetter = !best || weight > best.weight || (weight === best.weight && vagueness < best.vagueness);
    if (weight > 0 && isBetter) best = { offer, weight, vagueness };
  }
  return best?.offer;
}
