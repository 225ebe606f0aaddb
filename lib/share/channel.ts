import type { Socket } from 'node:net';
import { deserialize, serialize } from 'node:v8';
import { queueTask } from '../util/fake-timers.js';

const HEADER_BYTES = 4;

/** Sends and receives whole messages on a socket. Each is its length, and then a structured clone. */
export class Channel<In, Out> {
  #chunks: Buffer[] = [];
  #bytes = 0;
  /** How many bytes the next message needs, as far as that is known. */
  #needed = HEADER_BYTES;

  constructor(
    readonly socket: Socket,
    private readonly onMessage: (message: In) => void,
  ) {
    // The socket's `close` follows any error, and is all that either side needs to know.
    socket.on('error', () => {}).on('data', (chunk: Buffer) => this.#take(chunk));
  }

  /** Messages that are sent at once go out together. It throws if the message cannot be cloned. */
  send(message: Out): void {
    const { socket } = this;
    if (!socket.writable) return;
    const [header, body] = [Buffer.allocUnsafe(HEADER_BYTES), serialize(message)];
    header.writeUInt32BE(body.length);
    if (socket.writableCorked === 0) {
      socket.cork();
      queueTask(() => socket.uncork());
    }
    socket.write(header);
    socket.write(body);
  }

  #take(chunk: Buffer): void {
    this.#chunks.push(chunk);
    if ((this.#bytes += chunk.length) < this.#needed) return;
    let rest: Buffer = Buffer.concat(this.#chunks);
    const sizeOfNext = (): number => HEADER_BYTES + (rest.length < HEADER_BYTES ? 0 : rest.readUInt32BE(0));
    try {
      for (let size = sizeOfNext(); size <= rest.length && !this.socket.destroyed; size = sizeOfNext()) {
        // Bytes in the message share its memory, so it gets a copy, which does not hold the whole chunk alive.
        const message = deserialize(Buffer.from(rest.subarray(HEADER_BYTES, size))) as In;
        rest = rest.subarray(size);
        this.onMessage(message);
      }
    } catch {
      // The other side does not speak this protocol, which must not bring this process down.
      this.socket.destroy();
    }
    [this.#chunks, this.#bytes, this.#needed] = [[rest], rest.length, sizeOfNext()];
  }
}
