import { Writable } from 'node:stream';
import fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { tableLines } from '../../lib/cli/table.js';
import { printable, writeLines } from '../../lib/cli/terminal.js';

async function table(rows, options?) {
  const lines = [];
  for await (const line of tableLines(rows.map(Object.entries), options)) lines.push(line);
  return lines;
}

test('escapes every control, in a way that leaves JSON with its meaning', () => {
  const text = 'é\x00\x1b[2J\x7f\x9b\u202e\u2066\u200f\u061c\u2028\n';
  expect(printable(text)).toBe(String.raw`é\u0000\u001b[2J\u007f\u009b\u202e\u2066\u200f\u061c\u2028\n`);
  expect(JSON.parse(printable(JSON.stringify(text)))).toBe(text);
});

test('reads no further ahead than a batch, and closes its source when the reader leaves', async () => {
  const source = { read: 0, isClosed: false };
  function* lines() {
    try {
      for (;;) yield String(source.read++).padEnd(1023);
    } finally {
      source.isClosed = true;
    }
  }
  let writes = 0;
  const write = (_chunk, _encoding, done: (error?: Error) => void) =>
    setImmediate(done, ++writes < 3 ? undefined : Object.assign(new Error('closed'), { code: 'EPIPE' }));
  const output = new Writable({ write }).on('error', () => {});
  expect(await writeLines(lines(), output)).toBe(false);
  expect(source).toEqual({ read: 3 * 64, isClosed: true });
});

test('shows a line while its source waits, and the lines before a failure', async () => {
  let text = '';
  let resume;
  async function* lines() {
    yield 'one';
    await new Promise((resolve) => (resume = resolve));
    yield 'two';
    throw new Error('broken');
  }
  const write = (chunk, _encoding, done) => {
    text += chunk;
    done();
    resume();
  };
  await expect(writeLines(lines(), new Writable({ write }))).rejects.toThrow('broken');
  expect(text).toBe('one\ntwo\n');
});

test('aligns wide characters, and quotes text that could be taken for something else', async () => {
  expect(await table([{ a: '東京', b: 41 }, { a: 'Oslo ', b: '41' }, { b: '00501' }, { a: '', b: 'x\ny' }])).toEqual([
    'a        b',
    '東京     41',
    '"Oslo "  "41"',
    '         00501',
    '""       "x\\ny"',
  ]);
});

test('no line is wider than the terminal, and without one nothing is cut', async () => {
  const cell = fc.string({
    unit: fc.constantFrom('a', '東', '👩‍👩‍👧', 'e\u0301'),
    minLength: 1,
    maxLength: 90,
    size: 'max',
  });
  const rows = fc.array(fc.dictionary(fc.constantFrom(...'abcdefgh'), cell), { maxLength: 3 });
  const holds = async (given, width) => {
    for (const line of await table(given, { width })) expect(stringWidth(line)).toBeLessThanOrEqual(width);
    const whole = (await table(given)).join('\n');
    for (const text of given.flatMap(Object.values)) expect(whole).toContain(text);
  };
  await fc.assert(fc.asyncProperty(rows, fc.integer({ min: 1, max: 100 }), holds), { seed: 1, numRuns: 20 });
});

test('a long table repeats its heading only for a new column', async () => {
  const rows = [...Array.from({ length: 1000 }, (_, a) => ({ a })), { a: 1, late: true }];
  expect((await table(rows)).filter((line) => !/^\d+$/.test(line))).toEqual(['a', '', 'a  late', '1  true']);
});
