import { messageOf, RingdexError } from '../errors.js';

/** Writes the control file. Changes made while one write is under way share the next. */
export class Saver {
  readonly #write: () => Promise<void>;
  #revision = 0;
  #saved = 0;
  #saving: Promise<void> | undefined;

  /** `write` must take its snapshot of the state before it first waits. */
  constructor(write: () => Promise<void>) {
    this.#write = write;
  }

  /** Goes up with every change. */
  get revision(): number {
    return this.#revision;
  }

  /** Notes a change, and returns the revision that includes it. */
  touch(): number {
    return ++this.#revision;
  }

  isSaved(revision: number): boolean {
    return this.#saved >= revision;
  }

  async save(revision: number = this.touch()): Promise<void> {
    while (!this.isSaved(revision)) {
      await (this.#saving ??= this.#saveOnce().finally(() => {
        this.#saving = undefined;
      }));
    }
  }

  async #saveOnce(): Promise<void> {
    const revision = this.#revision;
    await this.#write().catch((cause: unknown) => {
      throw new RingdexError('QUORUM_UNMET', `the control file cannot be written: ${messageOf(cause)}`, { cause });
    });
    this.#saved = revision;
  }
}
