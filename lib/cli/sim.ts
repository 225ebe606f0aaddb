import { type Command, InvalidArgumentError, Option } from 'commander';
import { limits } from '../util/limits.js';
import { jsonObject, wholeNumber } from './arguments.js';
import type { SimFlags } from './sim-run.js';

const EPILOGUE = `
Exit status: 0 if all was well, 1 on an anomaly, 2 on bad usage, 3 on any other failure.

Examples:
  ringdex sim --runs 100
  ringdex sim --seed 9 --consistency eventual --report run.html`;

function stepNumbers(text: string): number[] {
  if (text === 'none') return [];
  if (/^\d+(,\d+)*$/.test(text)) return text.split(',').map(Number);
  throw new InvalidArgumentError('It must be step numbers, such as 1,2,3, or none.');
}

export function registerSim(program: Command): void {
  const operations = wholeNumber(0, limits.simulatedOperationsMax);
  program
    .command('sim')
    .description('run a cluster under seeded faults on virtual time, and check every answer')
    .option('--seed <N>', 'the first seed (default: a random one)', wholeNumber(0, 2 ** 32 - 1))
    .option('--runs <N>', 'how many seeds to run, counting up from the first', wholeNumber(1, 2 ** 32), 1)
    .option('--jobs <N>', 'how many seeds to run at once (default: one for each core)', wholeNumber(1, 1024))
    .option('--operations <N>', 'how many calls the clients make in each run (default: 500)', operations)
    .addOption(
      new Option('--consistency <MODE>', 'how reads behave').choices(['current', 'eventual']).default('current'),
    )
    .option('--cluster <JSON>', 'settings that replace the seed\'s, such as \'{"nodes":5,"ringSize":64}\'', jsonObject)
    .option('--keep <STEPS>', "run only these steps of the seed's script: 1,2,3 or none", stepNumbers)
    .option('--report <FILE.html>', 'write a report of the first failing run, or else the last')
    .option('--json', 'print the results as one JSON object')
    .option('--no-shrink', 'do not cut the first failing seed down')
    .addHelpText('after', EPILOGUE)
    .action(async (flags: SimFlags) => {
      const { runSim } = await import('./sim-run.js');
      process.exitCode = await runSim(flags);
    });
}
