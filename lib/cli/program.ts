// The `ringdex` command: its subcommands, and the exit status of each kind of failure.
import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { Command, CommanderError } from 'commander';
import { type ErrorCode, RingdexError } from '../util/errors.js';
import { EXIT } from './arguments.js';
import { addCopyCommand } from './copy-command.js';
import { addDumpCommands } from './dump-commands.js';
import { addImportCommand } from './import-command.js';
import { addCareCommands, addReadCommands } from './inspect-commands.js';
import { addServeCommand } from './serve-command.js';
import { addSimCommand } from './sim-command.js';
import { complain, printable } from './terminal.js';

const HELP = `
Examples:
  ringdex import ./data users users.csv --key id
  ringdex query ./data users '{"where":{"age":{"$gte":18}},"limit":10}'

Exit status: 0 on success, 1 for a missing key or a finding, 2 on bad usage,
3 on any other failure.`;

const USAGE_CODES: readonly ErrorCode[] = ['INVALID_ARGUMENT', 'INVALID_INDEX', 'INVALID_CONTINUATION'];

/** Runs the command with these arguments, and sets `process.exitCode` unless all was well. */
export async function runProgram(args: readonly string[]): Promise<void> {
  try {
    await buildProgram().parseAsync(args, { from: 'user' });
  } catch (error) {
    process.exitCode = reportFailure(error);
  }
}

/** Says what went wrong on standard error, and returns the exit status for it. */
export function reportFailure(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
  if (!(error instanceof RingdexError)) {
    process.stderr.write(`${inspect(error).split('\n').map(printable).join('\n')}\n`);
    return EXIT.failure;
  }
  complain(onOneLine(error.message));
  return USAGE_CODES.includes(error.code) ? EXIT.usage : EXIT.failure;
}

function onOneLine(message: string): string {
  return message.trim().replace(/\s*\n\s*/g, ' ');
}

/** Each subcommand imports what it needs only when it runs, so that none slows another's start. */
function buildProgram(): Command {
  const manifest = readFileSync(new URL('../../package.json', import.meta.url), 'utf8');
  const { version, description } = JSON.parse(manifest) as { version: string; description: string };
  const program = new Command('ringdex')
    .description(description)
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (message) => complain(onOneLine(message).replace(/^error: /, '')) })
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .addHelpText('after', HELP);
  addReadCommands(program.commandsGroup('Look at data:'));
  addImportCommand(program.commandsGroup('Move data:'));
  addDumpCommands(program);
  addCopyCommand(program);
  addCareCommands(program.commandsGroup('Look after a cluster:'));
  addServeCommand(program.commandsGroup('Other commands:'));
  addSimCommand(program);
  return program.helpCommand('help [command]', "show a command's arguments and options");
}
