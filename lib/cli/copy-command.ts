import type { Command } from 'commander';
import { TIMER_MS_MAX } from '../util/limits.js';
import { collect, wholeNumber } from './arguments.js';
import type { CopyFlags } from './copy.js';

const COPY_HELP = `
A store is a cluster's directory, or riak://host:port with commas between several hosts.
Running it again writes only what differs, so it finishes a copy that was interrupted.

Examples:
  ringdex copy ./data riak://127.0.0.1:8087 --bucket users --bucket orders
  ringdex copy riak://127.0.0.1:8087 ./snapshot --type carts --bucket open`;

export function addCopyCommand(program: Command): void {
  program
    .command('copy')
    .summary('copy buckets between directories and Riak clusters')
    .description('copy buckets between directories and Riak clusters, byte for byte')
    .argument('<from>', 'the store to read')
    .argument('<to>', 'the store to write')
    .requiredOption('--bucket <NAME>', 'a bucket to copy; repeat it for more', collect)
    .option('--type <NAME>', "the buckets' type", 'default')
    .option('--to-type <NAME>', 'their type in the target (default: the same)')
    .option('--concurrency <N>', 'how many objects are under way at once', wholeNumber(1, 1024), 32)
    .option('--timeout-ms <N>', 'for each read and write', wholeNumber(1, TIMER_MS_MAX), 30_000)
    .option('--leave-behind', 'copy objects without their expiry and places where those cannot pass, and count them')
    .addHelpText('after', COPY_HELP)
    .action(async (from: string, to: string, flags: CopyFlags) => {
      const { runCopy } = await import('./copy.js');
      await runCopy(from, to, flags);
    });
}
