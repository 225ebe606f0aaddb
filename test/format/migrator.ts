// Run by migration.test.ts with a fixture, an empty directory and a stride. It opens one copy of the fixture after another,
// and halts each a few steps later than the last, until a copy has opened. Then it dies by SIGKILL. So one
// process leaves what a kill at each of those steps would leave.
import { cpSync, promises } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join, sep } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { openCluster } from 'ringdex';

const [source, root, stride] = process.argv.slice(2);
let current;
/** What the halted steps would resume. It is kept so that their clusters' files stay open until the kill. */
const waiting = [];

/** Makes a method count as a step. A step past the last that its copy is allowed never begins and never ends. */
function gate(owner, name, pathOf) {
  const original = owner[name];
  owner[name] = function (...args) {
    const path = pathOf(this, ...args);
    if (!path?.startsWith(root)) return original.apply(this, args);
    const isCurrent = (path + sep).startsWith(current.dir + sep);
    if (isCurrent && current.stepsLeft-- > 0) return original.apply(this, args);
    if (isCurrent) current.halt();
    return new Promise((resume) => waiting.push(resume));
  };
}

for (const name of ['mkdir', 'rename', 'rm', 'writeFile']) gate(promises, name, (_, path) => path);
gate(promises, 'open', (_, path, flags = 'r') => (flags === 'r' ? undefined : path));
gate(ClassicLevel.prototype, '_open', (level) => level.location);

// A file that has been opened and not yet written, and a batch, are steps too.
const { open } = promises;
promises.open = async (path, ...rest) => {
  const file = await open(path, ...rest);
  gate(file, 'writeFile', () => path);
  return file;
};
const batch = Reflect.get(ClassicLevel.prototype, 'batch');
ClassicLevel.prototype.batch = function (...args) {
  const made = batch.apply(this, args);
  gate(made, 'write', () => this.location);
  return made;
};
syncBuiltinESMExports();

for (let steps = 1, isOpen = false; !isOpen; steps += Number(stride)) {
  const dir = join(root, String(steps));
  cpSync(source, dir, { recursive: true });
  const halted = new Promise((halt) => (current = { dir, stepsLeft: steps, halt }));
  isOpen = Boolean(await Promise.race([halted, openCluster({ dir, timeoutMs: 600_000 })]));
}
process.kill(process.pid, 'SIGKILL');
