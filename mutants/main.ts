// Measures the simulator's power: it plants one-line bugs in the store, and prints the seed that catches each.
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, Option } from 'commander';
import { wholeNumber } from '../lib/cli/arguments.js';
import { buildWorker } from './build.js';
import { namedMutants, readSources, sampleMutants } from './choose.js';
import { type Outcome, Runner } from './runner.js';

const flags = new Command('mutants')
  .option('--seeds <N>', 'how many seeds to try, from 1', wholeNumber(1, 100_000), 200)
  .option('--count <N>', 'how many mutants the rules choose', wholeNumber(0, 100_000), 80)
  .option('--sample <N>', 'the seed that chooses them', wholeNumber(0, 2 ** 32), 1)
  .option('--minutes <N>', 'stop after this long, with totals for what is finished', wholeNumber(1, 10_000))
  .addOption(new Option('--only <KIND>', 'run only the bugs chosen by hand').choices(['named']))
  .parse()
  .opts<{ seeds: number; count: number; sample: number; minutes?: number; only?: 'named' }>();

const root = fileURLToPath(new URL('..', import.meta.url));
const sources = readSources(root);
const named = namedMutants(sources);
const mutants = flags.only ? named : [...named, ...sampleMutants(sources, flags.count, flags.sample, named)];
const totals = { caught: 0, missed: 0, 'no effect': 0, unreached: 0 };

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

async function onEveryCore(work: () => Promise<void>): Promise<void> {
  await Promise.all(Array.from({ length: availableParallelism() }, work));
}

const baseline = new Map<number, Outcome>();
const seeds = Array.from({ length: flags.seeds }, (_, index) => index + 1);
const seedsLeft = seeds.values();
console.log(`Running ${seeds.length} seeds unmutated, and then ${mutants.length} mutants`);
await onEveryCore(async () => {
  const runner = new Runner(bundle);
  for (const seed of seedsLeft) {
    const outcome = await runner.run(seed);
    if (outcome.failure) console.log(`Seed ${seed} is skipped, since it fails unmutated: ${outcome.failure}`);
    else baseline.set(seed, outcome);
  }
  await runner.close();
});

async function judge(id: number, runner: Runner): Promise<[keyof typeof totals, string]> {
  const reaching = seeds.filter((seed) => baseline.get(seed)?.reached?.has(id));
  if (reaching.length === 0) return ['unreached', 'by any seed'];
  let changed = 0;
  for (const seed of reaching) {
    const { failure, digest } = await runner.run(seed);
    if (failure) return ['caught', `by seed ${seed}: ${failure}`];
    if (digest !== baseline.get(seed)!.digest) changed += 1;
  }
  return [changed > 0 ? 'missed' : 'no effect', `(${changed} of ${reaching.length} histories changed)`];
}

const mutantsLeft = mutants.entries();
await onEveryCore(async () => {
  for (const [id, { file, start, end, rule, replacement }] of mutantsLeft) {
    const runner = new Runner(bundle, id);
    const [verdict, detail] = await judge(id, runner);
    await runner.close();
    totals[verdict] += 1;
    const source = sources.get(file)!;
    const line = source.slice(0, start).split('\n').length;
    const change = `${source.slice(start, end)} => ${replacement}`.replace(/\s+/g, ' ');
    console.log(`${verdict} ${detail}\n  ${file}:${line}, ${rule}: ${change}`);
  }
});
