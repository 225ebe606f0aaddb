import type { Command } from 'commander';
import { limits } from '../util/limits.js';
import { collect, nodeDirOption, wholeNumber } from './arguments.js';
import type { ExportFlags, RestoreFlags } from './dump.js';

const EXPORT_HELP = `
The dump is JSON Lines, and is of one moment even while another process shares the directory.

Examples:
  ringdex export ./data > dump.jsonl
  ringdex export ./data --bucket users --bucket orders | gzip > some.jsonl.gz`;

const RESTORE_HELP = `
The directory appears only once it is complete. Restoring at another ring size is how a ring is resized.

Examples:
  ringdex restore ./copy dump.jsonl
  ringdex export ./data | ringdex restore ./resized - --ring-size 256`;

export function addDumpCommands(program: Command): void {
  program
    .command('export')
    .description("write a cluster's types, props, indexes and objects to standard output, as a dump")
    .argument('<dir>', "the cluster's directory")
    .option('--bucket <NAME>', 'export only this bucket; can be repeated', collect)
    .option('--type <NAME>', 'the type of those buckets; without --bucket, export all of this type')
    .addOption(nodeDirOption())
    .addHelpText('after', EXPORT_HELP)
    .action(async (dir: string, flags: ExportFlags) => {
      const { runExport } = await import('./dump.js');
      await runExport(dir, flags);
    });

  program
    .command('restore')
    .description('make a new cluster from a dump')
    .argument('<dir>', 'a directory that is new or empty')
    .argument('<file>', 'the dump, or - for standard input')
    .option('--nodes <N>', "how many nodes the cluster has (default: the dump's)", wholeNumber(1, limits.nodesMax))
    .option('--ring-size <N>', "how many vnodes it has, a power of two (default: the dump's)", wholeNumber(8, 1024))
    .addHelpText('after', RESTORE_HELP)
    .action(async (dir: string, file: string, flags: RestoreFlags) => {
      const { runRestore } = await import('./dump.js');
      await runRestore(dir, file, flags);
    });
}
