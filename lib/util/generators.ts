/** Those that are dropped before their end are cleaned up once they are collected. */
const dropped = new FinalizationRegistry<() => void>((release) => release());

/**
 * Makes `return` end a generator at once. It would otherwise wait in line behind a `next`, which may be waiting for ever.
 * `interrupt` must end that wait. It is also called for a generator that is dropped, so it must not refer to that.
 */
export function interruptible<Item>(
  generator: AsyncGenerator<Item, void>,
  interrupt: () => void,
): AsyncGenerator<Item, void> {
  const finish = generator.return.bind(generator);
  generator.return = (value): Promise<IteratorResult<Item, void>> => {
    dropped.unregister(generator);
    interrupt();
    return finish(value);
  };
  dropped.register(generator, interrupt, generator);
  return generator;
}
