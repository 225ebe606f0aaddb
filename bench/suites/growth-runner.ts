// The growth suite's child process. Arguments: the case's name, its size and a directory. Prints its Costs as JSON.
import assert from 'node:assert/strict';
import { cases } from './growth-cases.js';

const [name, size, dir] = process.argv.slice(2);
assert(name !== undefined && dir !== undefined, 'the growth suite starts this file');
console.log(JSON.stringify(await cases[name]!.run(Number(size), dir)));
