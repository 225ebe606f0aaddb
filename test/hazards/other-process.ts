// Drives a second process, which runs the commands of puppet.ts one at a time.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { repoRoot, scriptArgs } from '../support/processes.js';

/** With `descriptors`, the process may have no more than that many files open. It is killed after the test. */
export function otherProcess({ descriptors }: { descriptors?: number } = {}) {
  const node = [process.execPath, ...scriptArgs(new URL('puppet.ts', import.meta.url))];
  const [command, ...args] = descriptors ? ['sh', '-c', `ulimit -n ${descriptors} && exec "$@"`, 'sh', ...node] : node;
  const child = spawn(command, args, { cwd: repoRoot, stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
  const exited = once(child, 'exit');
  const kill = () => (child.kill('SIGKILL'), exited);
  onTestFinished(() => kill().then(() => {}));
  const answer = async () => {
    const [message] = await Promise.race([once(child, 'message'), exited.then(() => [])]);
    expect(message, 'the other process must stay alive').toBeDefined();
    return message;
  };
  const ready = answer();
  return {
    /** Resolves to the command's result, or to the code and message of its error. */
    async call(name, ...given) {
      await ready;
      child.send({ name, given });
      return (await answer()).result;
    },
    async kill() {
      expect(await kill()).toEqual([null, 'SIGKILL']);
    },
  };
}
