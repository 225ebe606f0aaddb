import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { limits } from '../../util/limits.js';
import { type Header, HttpError, type Reply } from './exchange.js';
import { SECURITY_HEADERS } from './guard.js';

/** The rest of a refused body is not worth reading. */
const CLOSE: readonly Header[] = [['Connection', 'close']];

/** Reads request bodies, and bounds what they hold together while they arrive. */
export class BodyReader {
  #bytesFree = 8 * limits.valueBytesMax;

  /** A declared length is checked first, but memory is taken only for bytes that have come. */
  async read(request: IncomingMessage, response: ServerResponse, bytesMax: number): Promise<Buffer> {
    const tooLarge = (): HttpError => new HttpError(413, `The body is over the limit of ${bytesMax} bytes\n`, CLOSE);
    if (Number(request.headers['content-length']) > bytesMax) throw tooLarge();
    if (request.headers.expect !== undefined && request.httpVersion === '1.1') response.writeContinue();
    // One growing buffer, since a list of one-byte chunks would cost far more than their length.
    let body = Buffer.alloc(0);
    let length = 0;
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        const needed = length + chunk.length;
        if (needed > bytesMax) throw tooLarge();
        if (needed > body.length) body = this.#grow(body, Math.min(bytesMax, Math.max(needed, 2 * length)));
        length += chunk.copy(body, length);
      }
      return body.subarray(0, length);
    } finally {
      this.#bytesFree += body.length;
    }
  }

  #grow(body: Buffer, size: number): Buffer<ArrayBuffer> {
    if (size - body.length > this.#bytesFree) throw new HttpError(503, 'Too many large uploads at once\n', CLOSE);
    const grown = Buffer.allocUnsafe(size);
    this.#bytesFree -= size - body.length;
    body.copy(grown);
    return grown;
  }
}

/** An unstreamed answer up to this long is sent whole, so a failure in it still gets its own status. */
const HELD_LENGTH_MAX = 1 << 20;

/** Resolves once the socket has taken it all. If it rejects after the head has gone, the reply is cut short. */
export async function send(response: ServerResponse, reply: Reply, signal: AbortSignal): Promise<void> {
  const { status, headers, body = [], isStream } = reply;
  if (!(Symbol.asyncIterator in body)) return sendWhole(response, reply, body, signal);
  try {
    const heldLengthMax = isStream ? 0 : HELD_LENGTH_MAX;
    let held = '';
    while (held.length < heldLengthMax) {
      const next = await body.next();
      if (next.done) return await sendWhole(response, reply, [Buffer.from(held)], signal);
      held += next.value;
    }
    writeHead(response, status, headers);
    response.flushHeaders();
    if (response.req.method !== 'HEAD') {
      await write(response, Buffer.from(held), signal);
      for await (const chunk of body) {
        await write(response, Buffer.from(chunk), signal);
        // A store in memory and a quick reader would otherwise keep every other client waiting.
        await setImmediate();
      }
    }
    response.end();
  } finally {
    await body.return();
  }
}

async function sendWhole(
  response: ServerResponse,
  { status, headers }: Reply,
  body: readonly Uint8Array[],
  signal: AbortSignal,
): Promise<void> {
  const length = body.reduce((sum, part) => sum + part.length, 0);
  const hasLength = status !== 204 && status !== 304;
  writeHead(response, status, hasLength ? [...headers, ['Content-Length', String(length)]] : headers);
  for (const part of body) await write(response, part, signal);
  response.end();
}

function writeHead(response: ServerResponse, status: number, headers: readonly Header[]): void {
  response.writeHead(status, [...headers, ...SECURITY_HEADERS].flat());
}

/** This writes only bytes, because with a string Node would encode the headers as UTF-8 too. */
async function write(response: ServerResponse, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  if (bytes.length > 0 && !response.write(bytes)) await once(response, 'drain', { signal });
}
