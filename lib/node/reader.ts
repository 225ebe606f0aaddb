import type { ByteString } from '../bytes.js';
import type { Volume } from './volume.js';

interface Lookup {
  readonly key: ByteString;
  resolve(record: Uint8Array | undefined): void;
  reject(error: unknown): void;
}

/** Point reads. Those that arrive while the store is busy share the next trip to it. */
export class Reader {
  readonly #volume: Volume;
  #waiting: Lookup[] = [];
  #running = false;

  constructor(volume: Volume) {
    this.#volume = volume;
  }

  get(key: ByteString): Promise<Uint8Array | undefined> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ key, resolve, reject });
      if (!this.#running) void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    this.#running = true;
    while (this.#waiting.length > 0) {
      const lookups = this.#waiting;
      this.#waiting = [];
      try {
        const { store } = await this.#volume.forReading();
        const records = await store.getMany(lookups.map(({ key }) => key));
        for (const [at, lookup] of lookups.entries()) lookup.resolve(records[at]);
      } catch (error) {
        for (const lookup of lookups) lookup.reject(error);
      }
    }
    this.#running = false;
  }
}
