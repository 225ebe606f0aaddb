import type { Cluster } from '../api/cluster-types.js';

const never = (): Promise<never> => new Promise(() => {});

/** The same cluster, but once `isOver`, no call on it or its buckets comes back, so a loop that was left running stops. */
export function fenced(cluster: Cluster, isOver: () => boolean): Cluster {
  const fenceResult = (name: string | symbol, result: unknown): unknown => {
    if (name === 'bucket') return fence(result as object);
    if (name === 'stream' && isOver()) return { next: never, [Symbol.asyncIterator]: () => ({ next: never }) };
    return result instanceof Promise ? result.finally(() => (isOver() ? never() : undefined)) : result;
  };
  const fence = <Target extends object>(target: Target): Target =>
    new Proxy(target, {
      get(_, name): unknown {
        const found: unknown = Reflect.get(target, name);
        if (typeof found !== 'function') return found;
        return (...given: unknown[]) => fenceResult(name, Reflect.apply(found, target, given));
      },
    });
  return fence(cluster);
}
