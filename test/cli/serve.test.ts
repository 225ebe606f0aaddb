import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { holdPort, send } from '../riak/serve-support.js';
import { tempDir } from '../support/clusters.js';
import { commandArgs, repoRoot } from '../support/processes.js';

/** Later flags win, so a test can replace either port. */
function ringdexServe(...flags) {
  const command = commandArgs('serve', '--http-port', '0', '--pb-port', '0', ...flags);
  const child = spawn(process.execPath, command, { cwd: repoRoot });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const ended = once(child, 'close').then(([status]) => ({ status, ...output }));
  async function ports() {
    await Promise.race([once(child.stdout, 'data'), ended]);
    const match = /http:\/\/127\.0\.0\.1:(\d+)\n.*riak:\/\/127\.0\.0\.1:(\d+)\n/.exec(output.stdout);
    expect(match, output.stderr).not.toBeNull();
    return match.slice(1).map(Number);
  }
  return { child, ended, ports };
}

test('serves what its flags ask for, closes on either signal, and keeps data and props over a restart', async () => {
  const flags = ['--dir', tempDir(), '--bucket-type', 'carts', '--bucket-type', 'logs', '--control'];
  const headers = { 'content-type': 'application/json' };
  const first = ringdexServe(...flags, '--nodes', '3', '--ring-size', '8');
  const [port, pbPort] = await first.ports();
  await send(port, 'PUT', '/types/carts/buckets/b/keys/k', { headers, body: '[1]' });
  await send(port, 'PUT', '/types/logs/props', { headers, body: '{"props":{"allow_mult":false}}' });
  const idle = connect(pbPort, '127.0.0.1').on('error', () => {});
  idle.write(Buffer.of(0, 0, 0, 1, 1));
  expect(await once(idle, 'data')).toEqual([Buffer.of(0, 0, 0, 1, 2)]);
  first.child.kill('SIGINT');
  expect(await first.ended).toMatchObject({ status: 0, stderr: '' });

  const second = ringdexServe(...flags);
  const [nextPort] = await second.ports();
  const read = async (path) => JSON.parse((await send(nextPort, 'GET', path)).text);
  expect(await read('/types/carts/buckets/b/keys/k')).toEqual([1]);
  expect((await read('/types/carts/props')).props.allow_mult).toBe(true);
  expect((await read('/types/logs/props')).props.allow_mult).toBe(false);
  expect(await read('/ringdex/control/status')).toMatchObject({ nodes: { length: 3 }, ring: { size: 8 } });
  second.child.kill('SIGTERM');
  expect(await second.ended).toMatchObject({ status: 0, stderr: '' });
});

test('a taken port is reported in one line', async () => {
  const { port } = await holdPort();
  expect(await ringdexServe('--memory', '--pb-port', String(port)).ended).toEqual({
    status: 3,
    stdout: '',
    stderr: `ringdex: cannot serve Protocol Buffers on port ${port} of 127.0.0.1: it is already in use\n`,
  });
});

test('bad usage is refused in one line', async () => {
  const cases = [
    [[], '--dir DIR or --memory'],
    [['--memory', '--dir', tempDir()], 'cannot be used with'],
    [['--memory', '--http-port', '65536'], 'whole number'],
  ];
  const results = await Promise.all(cases.map(([flags]) => ringdexServe(...flags).ended));
  expect(results).toEqual(
    cases.map(([, cause]) => ({ status: 2, stdout: '', stderr: expect.stringMatching(`^ringdex: .*${cause}.*\n$`) })),
  );
});
