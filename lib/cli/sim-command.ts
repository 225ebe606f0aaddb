import { type Command, Option } from 'commander';
import { limits } from '../util/limits.js';
import { jsonObject, stepNumbers, wholeNumber } from './arguments.js';
import type { SimFlags } from './sim.js';

const SIM_HELP = `
Exit status: 0 if all was well, 1 on an anomaly or a scenario's error, 2 on bad usage, 3 on any other failure.

Examples:
  ringdex sim --runs 100
  ringdex sim --scenario ledger.mjs --runs 200
  ringdex sim --seed 9 --consistency eventual --report run.html`;

export function addSimCommand(program: Command): void {
  const operations = wholeNumber(0, limits.simulatedOperationsMax);
  program
    .command('sim')
    .summary('run a cluster under seeded faults')
    .description('run a cluster under seeded faults on virtual time, and check every answer')
    .option('--scenario <FILE.mjs>', "run this file's default export, and stop at the first seed that fails")
    .option(
      '--faults <KINDS>',
      'the faults beside a scenario: random, none, or kinds such as crash,drop (default: random)',
    )
    .option('--limit-ms <N>', 'the virtual time in which a scenario must end', wholeNumber(1, limits.simulatedMsMax))
    .option('--seed <N>', 'the first seed (default: a random one)', wholeNumber(0, 2 ** 32 - 1))
    .option('--runs <N>', 'how many seeds to run, counting up from the first', wholeNumber(1, 2 ** 32), 1)
    .option('--jobs <N>', 'how many seeds to run at once (default: one for each core)', wholeNumber(1, 1024))
    .option('--operations <N>', 'how many calls the clients make in each run (default: 500)', operations)
    .addOption(
      new Option('--consistency <MODE>', 'how reads behave').choices(['current', 'eventual']).default('current'),
    )
    .option('--cluster <JSON>', 'settings that replace the seed\'s, such as \'{"nodes":5,"ringSize":64}\'', jsonObject)
    .option('--keep <STEPS>', 'run only these steps of one seed: 1,2,3 or none', stepNumbers)
    .option('--report <FILE.html>', 'write a report of the first failing run, or else the last')
    .option('--json', 'print the results as one JSON object')
    .option('--no-shrink', 'do not cut the first failing seed down')
    .addHelpText('after', SIM_HELP)
    .action(async (flags: SimFlags) => {
      const { runSim } = await import('./sim.js');
      process.exitCode = await runSim(flags);
    });
}
