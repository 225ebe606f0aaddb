import { type Command, Option } from 'commander';
import { limits, TIMER_MS_MAX } from '../util/limits.js';
import { collect, nodeDirOption, wholeNumber } from './arguments.js';
import { runServe } from './serve.js';

const SERVE_HELP = `
Exit status: 0 after SIGINT or SIGTERM, 2 on bad usage, 3 on any other failure.

Examples:
  ringdex serve --dir ./data --bucket-type carts
  ringdex serve --memory --http-port 0 --pb-port 0 --control`;

export function addServeCommand(program: Command): void {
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
    .addOption(
      new Option('--consistency <MODE>', 'how reads behave (default: current)').choices(['current', 'eventual']),
    )
    .option(
      '--seed <N>',
      "the seed of the cluster's random choices, those of faults among them",
      wholeNumber(0, 2 ** 32 - 1),
    )
    .option('--timeout-ms <N>', 'how long each step of a request may wait on a fault', wholeNumber(1, TIMER_MS_MAX))
    .addOption(new Option('--share', 'let the other commands, and attach(), reach DIR meanwhile').conflicts('memory'))
    .addOption(nodeDirOption().conflicts('memory'))
    .option('--control', 'serve ring and fault control as JSON, under /ringdex/control')
    .addHelpText('after', SERVE_HELP)
    .action(runServe);
}
