#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, CommanderError, Option } from 'commander';
import { RingdexError } from '../util/errors.js';
import { limits } from '../util/limits.js';
import { collect, EXIT, jsonObject, stepNumbers, wholeNumber } from './arguments.js';
import type { CopyFlags } from './copy.js';
import { runServe } from './serve.js';
import { addDumpCommands } from './dump-commands.js';
import { addImportCommand } from './import-command.js';
import type { SimFlags } from './sim.js';

const SERVE_HELP = `
Exit status: 0 after SIGINT or SIGTERM, 2 on bad usage, 3 on any other failure.

Examples:
  ringdex serve --dir ./data --bucket-type carts
  ringdex serve --memory --http-port 0 --pb-port 0 --control`;

const COPY_HELP = `
A store is a cluster's directory, or riak://host:port with commas between several hosts.
Running it again writes only what differs, so it finishes a copy that was interrupted.

Examples:
  ringdex copy ./data riak://127.0.0.1:8087 --bucket users --bucket orders
  ringdex copy riak://127.0.0.1:8087 ./snapshot --type carts --bucket open`;

const SIM_HELP = `
Exit status: 0 if all was well, 1 on an anomaly or a scenario's error, 2 on bad usage, 3 on any other failure.

Examples:
  ringdex sim --runs 100
  ringdex sim --scenario ledger.mjs --runs 200
  ringdex sim --seed 9 --consistency eventual --report run.html`;

function complain(message: string): void {
  const text = message.trim().replace(/^error: /, '');
  process.stderr.write(`ringdex: ${text.replace(/\s*\n\s*/g, ' ')}\n`);
}

function statusOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
  if (!(error instanceof RingdexError)) {
    console.error(error);
    return EXIT.failure;
  }
  complain(error.message);
  return error.code === 'INVALID_ARGUMENT' ? EXIT.usage : EXIT.failure;
}

// A reader that leaves early, as `head` does, changes neither the work nor the exit status.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') process.exit(statusOf(error));
  });
}

const manifest = readFileSync(new URL('../../package.json', import.meta.url), 'utf8');
const { version, description } = JSON.parse(manifest) as { version: string; description: string };
const program = new Command('ringdex')
  .description(description)
  .version(version)
  .exitOverride()
  .configureOutput({ outputError: complain });

// Each subcommand imports what it needs only when it runs, so that none slows another's start.
const port = wholeNumber(0, 65_535);
program
  .command('serve')
  .description("serve a cluster over Riak's HTTP and Protocol Buffers")
  .addOption(new Option('--dir <DIR>', 'keep the data in this directory').conflicts('memory'))
  .option('--memory', 'keep the data in memory')
  .option('--nodes <N>', 'how many nodes a new cluster has (default: 5)', wholeNumber(1, limits.nodesMax))
  .option('--ring-size <N>', 'how many vnodes a new cluster has (default: 64)', wholeNumber(8, 1024))
  .option('--http-port <PORT>', 'the HTTP port, or 0 for any free one (default: 8098)', port)
  .option('--pb-port <PORT>', 'the Protocol Buffers port, or 0 for any free one (default: 8087)', port)
  .option('--bucket-type <NAME>', 'make this type, with allow_mult true, unless it exists; can be repeated', collect)
  .option('--host <ADDRESS>', 'listen here, with no authentication (default: 127.0.0.1)')
  .addOption(new Option('--consistency <MODE>', 'how reads behave (default: current)').choices(['current', 'eventual']))
  .option(
    '--seed <N>',
    "the seed of the cluster's random choices, those of faults among them",
    wholeNumber(0, 2 ** 32 - 1),
  )
  .option('--timeout-ms <N>', 'how long a request may take', wholeNumber(1, 2 ** 31 - 1))
  .option('--control', 'serve ring and fault control as JSON, under /ringdex/control')
  .addHelpText('after', SERVE_HELP)
  .action(runServe);

program
  .command('copy')
  .description('copy buckets between directories and Riak clusters, byte for byte')
  .argument('<from>', 'the store to read')
  .argument('<to>', 'the store to write')
  .requiredOption('--bucket <NAME>', 'a bucket to copy; repeat it for more', collect)
  .option('--type <NAME>', "the buckets' type", 'default')
  .option('--to-type <NAME>', 'their type in the target (default: the same)')
  .option('--concurrency <N>', 'how many objects are under way at once', wholeNumber(1, 1024), 32)
  .option('--timeout-ms <N>', 'for each read and write', wholeNumber(1, 2 ** 31 - 1), 30_000)
  .option('--leave-behind', 'copy objects without their expiry and places where those cannot pass, and count them')
  .addHelpText('after', COPY_HELP)
  .action(async (from: string, to: string, flags: CopyFlags) => {
    const { runCopy } = await import('./copy.js');
    await runCopy(from, to, flags);
  });

addImportCommand(program);
addDumpCommands(program);

const operations = wholeNumber(0, limits.simulatedOperationsMax);
program
  .command('sim')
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
  .addOption(new Option('--consistency <MODE>', 'how reads behave').choices(['current', 'eventual']).default('current'))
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

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = statusOf(error);
}
