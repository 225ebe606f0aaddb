// Measures the simulator's power: it plants one-line bugs in the store, and prints the seed that catches each.
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { wholeNumber } from '../lib/cli/arguments.js';
import { buildWorker } from './build.js';
import { describe, lineOf, namedMutants, readSources, sampleMutants } from './choose.js';

import { judge } from './judge.js';
import { findKept, readKept, writeKept } from './kept.js';
import { type Outcome, Runner } from './runner.js';

const flags = new Command('mutants')
  .option('--seeds <N>', 'how many seeds to try, from 1', wholeNumber(1, 100_000), 200)
  .option(
    '--sample <N>',
    'in place of the kept mutants, have the rules draw new ones with this seed',
    wholeNumber(0, 2 ** 32),
  )
  .option('--count <N>', 'how many they draw', wholeNumber(0, 100_000), 135)
  .option('--update', "rewrite kept.jsonl with today's files and lines, and run nothing")
  .option('--minutes <N>', 'stop after this long, with totals for what is finished', wholeNumber(1, 10_000))
  .option('--only <PATTERN>', 'run only the mutants whose printed line matches this regular expression')
  .option('--harmless', 'also run the mutants that are listed as harmless')
  .parse()
  .opts<{
    seeds: number;
    count: number;
    sample?: number;
    update?: true;
    minutes?: number;
    only?: string;
    harmless?: true;
  }>();

const root = fileURLToPath(new URL('..', import.meta.url));
const sources = readSources(root);
const named = namedMutants(sources);
const kept = flags.sample === undefined ? readKept() : [];
const drawn =
  flags.sample === undefined
    ? findKept(sources, kept, named)
    : sampleMutants(sources, flags.count, flags.sample, named);
if (flags.update && kept.length > 0) {
  writeKept(drawn.map((mutant, at) => ({ ...kept[at]!, file: mutant.file, line: lineOf(sources, mutant) })));
  process.exit();
}
const mutants = [...named, ...drawn].filter((mutant) => new RegExp(flags.only ?? '').test(describe(sources, mutant)));
const totals = { caught: 0, missed: 0, harmless: 0 };

const directory = mkdtempSync(join(tmpdir(), 'ringdex-mutants-'));
process.on('exit', () => {
  rmSync(directory, { recursive: true });
  const unfinished = Object.values(totals).reduce((left, count) => left - count, mutants.length);
  console.log(
    Object.entries({ ...totals, unfinished })
      .map(([name, count]) => `${count} ${name}`)
      .join(', '),
  );
});
process.on('SIGINT', () => process.exit(130));
if (flags.minutes) setTimeout(() => process.exit(), flags.minutes * 60_000).unref();
const bundle = await buildWorker(root, directory, sources, mutants);

const runners = Array.from({ length: availableParallelism() }, () => new Runner(bundle));

/** Each runner takes the next item as soon as it is free. */
async function shareOut<Item>(
  items: readonly Item[],
  work: (item: Item, runner: Runner) => Promise<void>,
): Promise<void> {
  const left = items.values();
  await Promise.all(
    runners.map(async (runner) => {
      for (const item of left) await work(item, runner);
    }),
  );
}

const baseline = new Map<number, Outcome>();
const seeds = Array.from({ length: flags.seeds }, (_, index) => index + 1);
console.log(`Running ${seeds.length} seeds unmutated, and then ${mutants.length} mutants`);
await shareOut(seeds, async (seed, runner) => {
  const outcome = await runner.run({ seed });
  if (outcome.failure) console.log(`Seed ${seed} is skipped, since it fails unmutated: ${outcome.failure}`);
  else baseline.set(seed, outcome);
  if (outcome.failure) process.exitCode = 1;
});

await shareOut([...mutants.entries()], async ([id, mutant], runner) => {
  const excuse = kept[drawn.indexOf(mutant)]?.harmless;
  const judged = excuse && !flags.harmless ? undefined : await judge(id, baseline, runner);
  const result = judged?.isCaught ? 'caught' : excuse ? 'harmless' : 'missed';
  totals[result] += 1;
  if (excuse && result === 'caught') process.exitCode = 1;
  const words = [result, judged?.detail, excuse && `[${excuse}]`].filter(Boolean);
  console.log(`${words.join(' ')}\n  ${describe(sources, mutant)}`);
});
await Promise.all(runners.map((runner) => runner.reset()));
