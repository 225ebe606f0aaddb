// The arguments and help of the commands that look into a cluster's directory.
import { type Command, Option } from 'commander';
import { jsonObject, nodeDirOption } from './arguments.js';
import type { BucketsFlags } from './buckets.js';
import type { GetFlags } from './get.js';
import type { QueryFlags } from './query.js';
import type { StoreFlags } from './store.js';

export interface OutputFlags extends StoreFlags {
  readonly json?: boolean;
}

const GET_HELP = `
Exit status: 0 if the key exists, 1 if it does not, 2 on bad usage, 3 on any other failure.

Examples:
  ringdex get ./data users ann
  ringdex get ./data images logo --raw > logo.png`;

const QUERY_HELP = `
The query is the library's query object, as JSON. One with "compute" is an aggregate.
Write what JSON lacks as {"$date":"2026-03-01"}, {"$bigint":"123"} or {"$base64":"/wA="}.

Examples:
  ringdex query ./data users '{"where":{"age":{"$gte":18}},"sort":{"age":-1},"limit":10}'
  ringdex query ./data users '{"index":"age_int","gte":18}' --count
  ringdex query ./data users '{"groupBy":["city"],"compute":{"age":{"$avg":"age"}}}'
  ringdex query ./data users --json > users.jsonl`;

const CHECK_HELP = `
Exit status: 0 if all is sound, 1 if there was damage and all of it is mended, 2 on bad usage,
3 if damage remains or something could not be checked.`;

function addCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .argument('<dir>', "the cluster's directory")
    .addOption(nodeDirOption());
}

/** Adds `buckets`, `get` and `query`. */
export function addReadCommands(program: Command): void {
  addCommand(program, 'buckets', 'list the buckets that hold an object')
    .option('--type <NAME>', 'only those of this type (default: every type)')
    .option('--count', "count each bucket's objects")
    .option('--json', 'print one { type, bucket } a line')
    .action(async (dir: string, flags: BucketsFlags) => {
      const { runBuckets } = await import('./buckets.js');
      await runBuckets(dir, flags);
    });

  addCommand(program, 'get', "show a key's value")
    .argument('<bucket>', "the bucket's name")
    .argument('<key>', 'the key; put -- before one that starts with a dash')
    .option('--type <NAME>', "the bucket's type", 'default')
    .option('--base64', 'the key is given in base64, as for one that is not text')
    .option('--json', 'print the whole object on one line, with its indexes and meta')
    .addOption(new Option('--raw', 'write the bytes of the value, to a file or a pipe').conflicts('json'))
    .addHelpText('after', GET_HELP)
    .action(async (dir: string, bucket: string, key: string, flags: GetFlags) => {
      const { runGet } = await import('./get.js');
      process.exitCode = await runGet(dir, bucket, key, flags);
    });

  addCommand(program, 'query', 'list, count or total the objects that match a query')
    .argument('<bucket>', "the bucket's name")
    .argument('[query]', 'a JSON object (default: the whole bucket)', jsonObject)
    .option('--type <NAME>', "the bucket's type", 'default')
    .option('--count', 'print only the number of rows')
    .addOption(new Option('--explain', 'say how the query would run, without running it').conflicts('count'))
    .option('--json', 'print one { key, value } a line')
    .addHelpText('after', QUERY_HELP)
    .action(async (dir: string, bucket: string, query: object | undefined, flags: QueryFlags) => {
      const { runQuery } = await import('./query.js');
      await runQuery(dir, bucket, query ?? {}, flags);
    });
}

/** Adds `status`, `check` and `backup`. */
export function addCareCommands(program: Command): void {
  addCommand(program, 'status', 'show the nodes, transfers and warnings')
    .option('--json', 'print the status as one line of JSON')
    .action(async (dir: string, flags: OutputFlags) => {
      const { runStatus } = await import('./status.js');
      await runStatus(dir, flags);
    });

  addCommand(program, 'check', 'verify every store and index entry, and mend what replicas can')
    .option('--json', 'print the findings as one line of JSON')
    .addHelpText('after', CHECK_HELP)
    .action(async (dir: string, flags: OutputFlags) => {
      const { runCheck } = await import('./check.js');
      process.exitCode = await runCheck(dir, flags);
    });

  addCommand(program, 'backup', 'copy the cluster, as it is at one moment, to a new directory')
    .argument('<to>', 'a new or empty directory, which then opens as a cluster')
    .option('--json', 'print { to, bytes } when it is done')
    .action(async (dir: string, to: string, flags: OutputFlags) => {
      const { runBackup } = await import('./backup.js');
      await runBackup(dir, to, flags);
    });
}
