import { type Command, InvalidArgumentError, Option } from 'commander';
import { limits } from '../util/limits.js';
import { collect, nodeDirOption, wholeNumber } from './arguments.js';
import type { ImportFlags } from './import.js';

const HELP = `
The whole file is checked first, and a file that is refused writes nothing. A row replaces the object that has
its --key. Without --key the keys are the rows' numbers, from 1, and the import is refused if one is taken.

Exit status: 0 if every row was imported, 2 on bad usage, 3 on a bad row or any other failure.

Examples:
  ringdex import ./data users users.csv --key email
  gunzip -c events.jsonl.gz | ringdex import ./data events - --key-prefix monday-`;

function delimiter(text: string): string {
  if (text === 'tab' || text === '\\t') return '\t';
  if (/^[^"\r\n]$/u.test(text)) return text;
  throw new InvalidArgumentError('It must be one character other than a quote, or the word tab.');
}

function columnNames(text: string): string[] {
  const names = text.split(',').map((name) => name.trim());
  if (!names.includes('') && new Set(names).size === names.length) return names;
  throw new InvalidArgumentError('It must be different names with commas between, such as id,name,age.');
}

export function addImportCommand(program: Command): void {
  const choice = (flags: string, help: string, ...values: string[]): Option => new Option(flags, help).choices(values);
  program
    .command('import')
    .description('store each row of a CSV, TSV, JSON or JSON Lines file as an object')
    .argument('<dir>', "the cluster's directory; a cluster is made if it has none")
    .argument('<bucket>', 'the bucket to write')
    .argument('<file>', 'the file to read, or - for standard input')
    .option('--key <FIELD>', "the column or field that holds each row's key (default: the row's number)")
    .option('--key-prefix <TEXT>', 'put this before every key')
    .option('--replace', 'without --key, replace the objects that have the same keys')
    .option('--skip-bad-rows', 'import the good rows, report each bad one, and exit with 3 if there was any')
    .option('--type <NAME>', "the bucket's type", 'default')
    .addOption(choice('--format <FORMAT>', 'the format, if not as it seems', 'csv', 'tsv', 'json', 'jsonl'))
    .option('--encoding <NAME>', 'such as windows-1252 or utf-16le (default: utf-8)')
    .option('--delimiter <CHAR>', 'what is between cells: one character, or tab', delimiter)
    .addOption(choice('--quote <KIND>', 'whether double quotes may enclose a cell, or are only text', 'double', 'none'))
    .option('--header-line <N>', 'the line that names the columns', wholeNumber(1, 2 ** 31 - 1))
    .option(
      '--columns <NAMES>',
      'the names, as a,b,c, for a table with no header or in place of --header-line',
      columnNames,
    )
    .option('--text <COLUMN>', 'keep this column as text; can be repeated', collect)
    .option('--null <TEXT>', 'read a cell such as NA as null; can be repeated', collect)
    .addOption(choice('--decimal <MARK>', "the decimal mark of a table's numbers", 'point', 'comma'))
    .option('--rows <FIELD>', 'the field of a JSON object that holds the rows, or . for the object itself')
    .addOption(choice('--big-numbers <HOW>', 'for JSON numbers that a double would change', 'text', 'round'))
    .option('--nodes <N>', 'how many nodes a new cluster has (default: 5)', wholeNumber(1, limits.nodesMax))
    .option('--ring-size <N>', 'how many vnodes a new cluster has (default: 64)', wholeNumber(8, 1024))
    .addOption(nodeDirOption())
    .addHelpText('after', HELP)
    .action(async (dir: string, bucket: string, file: string, flags: ImportFlags) => {
      const { runImport } = await import('./import.js');
      process.exitCode = await runImport(dir, bucket, file, flags);
    });
}
