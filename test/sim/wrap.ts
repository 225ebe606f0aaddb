import { vi } from 'vitest';

/** Replaces a function or a method by one that is also given the real one. */
export function wrap<Name extends string, Args extends unknown[], Result>(
  owner: Record<Name, (...args: Args) => Result>,
  name: Name,
  bug: (real: (...args: Args) => Result, ...args: NoInfer<Args>) => NoInfer<Result>,
) {
  const real = owner[name];
  vi.spyOn(owner as Record<string, (...args: Args) => Result>, name as string).mockImplementation(function (
    this: unknown,
    ...args
  ) {
    return bug(real.bind(this), ...args);
  });
}
