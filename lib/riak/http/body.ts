import type { IncomingMessage, ServerResponse } from 'node:http';
import { limits } from '../../util/limits.js';
import { type Header, HttpError } from './exchange.js';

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
