import { expect, test } from 'vitest';
import { run } from '../support/processes.js';

test('the compiler refuses each mistake in mistakes.ts, and takes the rest', async () => {
  expect(await run('node_modules/.bin/tsc', ['-p', 'test/document'])).toBe('');
});
