import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import type { Header, Reply } from './exchange.js';
import { INERT } from './guard.js';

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
  response.writeHead(status, [...headers, ...INERT].flat());
}

/** Only bytes: with a string, Node would encode the head as UTF-8 too. */
async function write(response: ServerResponse, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  if (bytes.length > 0 && !response.write(bytes)) await once(response, 'drain', { signal });
}
