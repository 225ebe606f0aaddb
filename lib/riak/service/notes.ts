import { Refusal } from './refusal.js';
import type { RiakProps } from './types.js';

const LENGTH_MAX = 16 << 20;

/** The props that the store has no place for, by bucket or type. They last as long as the server. */
export class Notes {
  readonly #texts = new Map<string, string>();
  #length = 0;

  get(owner: string): RiakProps {
    return JSON.parse(this.#texts.get(owner) ?? '{}') as RiakProps;
  }

  /** Merges `added` in once `storeRest` has succeeded, and calls that only if there is room. */
  async add(owner: string, added: RiakProps, storeRest: () => Promise<void>): Promise<void> {
    if (this.#length + owner.length + JSON.stringify(added).length > LENGTH_MAX) {
      throw new Refusal({ kind: 'too_large' }, `custom bucket properties may take ${LENGTH_MAX} bytes in all`);
    }
    await storeRest();
    if (Object.keys(added).length === 0) return;
    const text = JSON.stringify({ ...this.get(owner), ...added });
    this.drop(owner);
    this.#texts.set(owner, text);
    this.#length += owner.length + text.length;
  }

  drop(owner: string): void {
    const text = this.#texts.get(owner);
    if (text === undefined) return;
    this.#texts.delete(owner);
    this.#length -= owner.length + text.length;
  }
}
