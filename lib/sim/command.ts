import { OPERATIONS_DEFAULT } from './script.js';
import type { SimulateOptions } from './types.js';

/** Quotes a word for a POSIX shell, unless it is plain. */
function quoted(word: string): string {
  return /^[\w./,:@+-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

/** The shell command that repeats a run. */
export function commandOf(options: SimulateOptions): string {
  const { seed, operations = OPERATIONS_DEFAULT, consistency, cluster, keep, scenario, faults, faultKinds } = options;
  const flags = {
    scenario: scenario && (options.file ?? 'SCENARIO.mjs'),
    seed: String(seed),
    operations: operations !== OPERATIONS_DEFAULT && String(operations),
    consistency: consistency === 'eventual' && consistency,
    cluster: cluster && JSON.stringify(cluster),
    faults: scenario && (faults === 'random' ? faultKinds?.join(',') : 'none'),
    'limit-ms': options.limitMs?.toString(),
    keep: keep && (keep.join(',') || 'none'),
  };
  const words = Object.entries(flags).flatMap(([name, value]) => (value ? [`--${name}`, quoted(value)] : []));
  return ['npx ringdex sim', ...words].join(' ');
}
