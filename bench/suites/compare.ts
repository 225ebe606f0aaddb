import { runChild } from '../child.js';
import type { Settings, Suite, Table, TableRow } from '../suite.js';
import type { Outcome, Trial } from './solo.js';

type Case = readonly [label: string, trial: Omit<Trial, 'objects' | 'seed'> & { readonly objects?: number }];

/** ringdex beside other embedded stores. */
export const peers: Suite = async (settings) => {
  const names = ['floor', 'ringdex', 'ringdex, resident', 'SQLite', 'pouchdb-find'];
  const cases = names.map((subject): Case => [subject, { subject }]);
  return tabulate(`Peers, ${settings.objects.toLocaleString('en')} objects`, await runAll(settings, cases));
};

const SUSTAIN_MS = 20_000;

/**
 * The default cluster at a fifth of the standard size, at that size, and at ten times it. With `--against`, another build runs
 * at the last size too. A large store is slow to start caching, so there the queries go on, and are timed again.
 */
export const scale: Suite = async (settings) => {
  const cases = [0.2, 1, 10].map((factor): Case => {
    const objects = Math.max(20_000, Math.round(settings.objects * factor));
    return [
      `${objects.toLocaleString('en')} objects`,
      { subject: 'ringdex', objects, ...(factor > 1 && { sustainMs: SUSTAIN_MS }) },
    ];
  });
  const [label, trial] = cases.at(-1)!;
  if (settings.against !== undefined) cases.push([`${label}, the other build`, { ...trial, build: settings.against }]);
  const outcomes = await runAll(settings, cases);
  const rows = [...outcomes].flatMap(([name, { sustained }]) =>
    sustained
      ? [{ case: name, ...figures(sustained.latencies, 'medianMs'), 'peak RSS MB': sustained.peakBytes / 1e6 }]
      : [],
  );
  return [
    ...tabulate('Number of objects', outcomes),
    { title: `After ${SUSTAIN_MS / 1000} s more of each query: medians`, rows },
  ];
};

/** Other ring sizes and numbers of copies, at a fifth of the standard size. */
export const shapes: Suite = async (settings) => {
  const objects = Math.max(1000, Math.round(settings.objects / 5));
  const cases = (
    [
      [64, 3],
      [16, 3],
      [256, 3],
      [1024, 3],
      [64, 1],
      [64, 5],
    ] as const
  ).map(
    ([ringSize, nVal]): Case => [`ring ${ringSize}, n_val ${nVal}`, { subject: 'ringdex', objects, ringSize, nVal }],
  );
  return tabulate(`Ring size and n_val, ${objects.toLocaleString('en')} objects`, await runAll(settings, cases));
};

async function runAll(
  { objects, seed, withDirectory }: Settings,
  cases: readonly Case[],
): Promise<Map<string, Outcome>> {
  const outcomes = new Map<string, Outcome>();
  for (const [label, trial] of cases) {
    const order = JSON.stringify({ objects, seed, ...trial } satisfies Trial);
    outcomes.set(label, await withDirectory((dir) => runChild(new URL('solo.js', import.meta.url), dir, order)));
  }
  return outcomes;
}

function figures(latencies: Outcome['latencies'], figure: 'medianMs' | 'p99Ms'): TableRow {
  return Object.fromEntries(Object.entries(latencies).map(([shape, latency]) => [`${shape} ms`, latency[figure]]));
}

function tabulate(title: string, outcomes: ReadonlyMap<string, Outcome>): Table[] {
  const rows = (cells: (outcome: Outcome) => TableRow): TableRow[] =>
    [...outcomes].map(([label, outcome]) => ({ case: label, ...cells(outcome) }));
  return [
    {
      title: `${title}: medians`,
      rows: rows((one) => ({ 'puts/s': one.putsPerSecond, ...figures(one.latencies, 'medianMs') })),
    },
    { title: `${title}: p99`, rows: rows((one) => figures(one.latencies, 'p99Ms')) },
    {
      title: `${title}: resources`,
      rows: rows(({ peakBytes, diskBytes, openMs, reopened, loopHeldMs }) => ({
        'peak RSS MB': peakBytes / 1e6,
        'disk MB': diskBytes / 1e6,
        'reopen ms': openMs,
        'then one row ms': reopened.medianMs,
        'event loop held ms': loopHeldMs ?? '',
      })),
    },
  ];
}
