import { simulate } from 'ringdex/sim';
import { expect } from 'vitest';

export const NODES = ['n1', 'n2', 'n3', 'n4', 'n5'];

export const keysUpTo = (count) => Array.from({ length: count }, (_, at) => `k${String(at).padStart(3, '0')}`);

export const putAll = (bucket, keys, options = {}) =>
  Promise.all(keys.map((key) => bucket.put(key, key, { indexes: { tag_bin: 'x' }, ...options })));

export const tagged = { index: 'tag_bin', eq: 'x' };

/** A test body on virtual time, whose history must also pass the checker. `primaries` are those of the key 'k'. */
export const inScenario =
  (script, settings = {}) =>
  async (given) => {
    const run = await simulate({
      seed: 1,
      cluster: { ringSize: 16, antiEntropy: false, ...settings },
      scenario: (tools) => {
        const bucket = tools.cluster.bucket('things');
        const primaries = bucket.preflist('k').map(({ node }) => node);
        const outsider = NODES.find((node) => !primaries.includes(node));
        return script({ ...tools, faults: tools.cluster.faults, bucket, primaries, outsider }, given);
      },
    });
    expect(run.anomalies).toEqual([]);
  };

/** The nodes whose stores hold the key. */
export async function holdersOf(bucket, key) {
  return (await bucket.inspect(key)).filter(({ siblings }) => siblings.length > 0).map(({ node }) => node);
}
