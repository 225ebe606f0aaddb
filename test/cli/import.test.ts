import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { open, tempDir } from '../support/clusters.js';
import { commandArgs, repoRoot } from '../support/processes.js';

test('a refused file leaves nothing behind, and --skip-bad-rows imports the rest of it', async () => {
  const [dir, temp] = [join(tempDir(), 'data'), tempDir()];
  const command = commandArgs('import', dir, 'users', '-', '--key', 'id', '--nodes', '3', '--ring-size', '8');
  const input = 'id,age\n\u009b2J,1\n\u009b2J,2\nann,30\n';
  const options = { cwd: repoRoot, input, encoding: 'utf8', env: { ...process.env, TMPDIR: temp } };
  const report = 'ringdex: line 3: the key "\\u009b2J" was already used on line 2\n';

  expect(spawnSync(process.execPath, command, options)).toMatchObject({
    status: 3,
    stdout: '',
    stderr: `${report}ringdex: nothing was imported, since the file has 1 bad row: give --skip-bad-rows to import the other 2 rows\n`,
  });
  expect(existsSync(dir)).toBe(false);

  expect(spawnSync(process.execPath, [...command, '--skip-bad-rows', '--type', 'people'], options)).toMatchObject({
    status: 3,
    stdout: 'users: 2 rows imported, 1 bad row skipped\n',
    stderr: report,
  });
  expect(readdirSync(temp)).toEqual([]);
  const cluster = await open({ dir });
  expect(cluster.status().nodes).toHaveLength(3);
  expect((await cluster.bucket('users', { type: 'people' }).get('ann')).value).toEqual({ id: 'ann', age: 30 });
});
