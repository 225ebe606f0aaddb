#!/usr/bin/env node
import { RingdexError } from '../util/errors.js';
import { reportFailure, runProgram } from './program.js';

// A reader that leaves early, as `head` does, is no failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE')
      process.exit(reportFailure(new RingdexError('IO_ERROR', `the output cannot be written: ${error.message}`)));
  });
}

await runProgram(process.argv.slice(2));
