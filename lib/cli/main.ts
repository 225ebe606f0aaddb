#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { RingdexError } from '../util/errors.js';
import { registerCopy } from './copy.js';
import { EXIT } from './exit.js';
import { registerServe } from './serve.js';
import { registerSim } from './sim.js';

function complain(message: string): void {
  process.stderr.write(
    `ringdex: ${message
      .trim()
      .replace(/^error: /, '')
      .replace(/\s*\n\s*/g, ' ')}\n`,
  );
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
registerServe(program);
registerCopy(program);
registerSim(program);

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = statusOf(error);
}
