/**
 * Makes `return` end a generator at once. It would otherwise wait in line behind a `next`, which may be waiting for ever.
 * Each owner of generators has its own, since one for the whole process would keep an abandoned owner alive.
 */
export class Interrupter {
  /** Those that are dropped before their end are cleaned up once they are collected. */
  readonly #dropped = new FinalizationRegistry<() => void>((release) => release());

  /** `interrupt` must end the wait. It is also called for a generator that is dropped, so it must not refer to that. */
  guard<Item>(generator: AsyncGenerator<Item, void>, interrupt: () => void): AsyncGenerator<Item, void> {
    const finish = generator.return.bind(generator);
    generator.return = (value): Promise<IteratorResult<Item, void>> => {
      this.#dropped.unregister(generator);
      interrupt();
      return finish(value);
    };
    this.#dropped.register(generator, interrupt, generator);
    return generator;
  }
}
