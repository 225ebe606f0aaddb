import type { Socket } from 'node:net';

/** So many calls whose answers may hold values run at once. It bounds what a client that stalls can cost. */
const HEAVY_MAX = 32;
/** With this many calls waiting, the socket is not read, and further ones stay with the client. */
const WAITING_MAX = 256;

interface Waiting {
  readonly isHeavy: boolean;
  /** It never rejects. */
  readonly answer: () => Promise<void>;
}

/** Starts a client's calls in the order in which they came, and no faster than the client takes their answers. */
export class Admission {
  readonly #waiting = new Map<number, Waiting>();
  #heavy = 0;

  constructor(private readonly socket: Socket) {
    socket.on('drain', () => this.#advance()).on('close', () => this.#waiting.clear());
  }

  add(id: number, call: Waiting): void {
    this.#waiting.set(id, call);
    this.#advance();
  }

  /** Starts a call out of turn, if it is still waiting. That is for one that is aborted, and so ends at once. */
  start(id: number): void {
    const call = this.#waiting.get(id);
    if (!call) return;
    this.#waiting.delete(id);
    this.#heavy += Number(call.isHeavy);
    void call.answer().then(() => {
      this.#heavy -= Number(call.isHeavy);
      this.#advance();
    });
  }

  #advance(): void {
    const { socket } = this;
    for (const [id, { isHeavy }] of this.#waiting) {
      if (socket.writableNeedDrain || (isHeavy && this.#heavy >= HEAVY_MAX)) break;
      this.start(id);
    }
    if (socket.writableNeedDrain || this.#waiting.size >= WAITING_MAX) socket.pause();
    else socket.resume();
  }
}
