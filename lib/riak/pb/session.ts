import type { Service } from '../service/service.js';

/** What the requests of one connection share. */
export interface Session {
  readonly service: Service;
  /** Aborted once the client has left. It cancels queries and listings; a write that was received runs to its end. */
  readonly signal: AbortSignal;
  /** Only read back: vclocks here do not name clients. */
  clientId: Uint8Array;
}

/** Yields frames of data, each made only when it is asked for, and returns the frame that ends the stream. */
export type FrameStream = AsyncGenerator<Buffer, Buffer>;

export type Reply = Buffer | Promise<Buffer> | FrameStream;
