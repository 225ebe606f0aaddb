import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withCheckedFile } from '../../lib/import/checked-file.js';
import { writeRows } from '../../lib/import/write.js';
import { openInMemory, tempDir } from '../support/clusters.js';

function withFile(content, options, use) {
  const scratch = tempDir();
  const file = join(scratch, 'rows');
  writeFileSync(file, content);
  const bad = [];
  const onBadRow = ({ line, problem }) => bad.push(`${line}: ${problem}`);
  return withCheckedFile(file, { ...options, scratch, onBadRow }, (checked) => use(checked, bad));
}

const read = (content, options = {}) =>
  withFile(content, options, async (checked, bad) => {
    const items = [];
    for await (const batch of checked.batches()) items.push(...batch);
    return { keys: items.map(({ key }) => key), values: items.map(({ value }) => value), bad, notes: checked.notes };
  });

const people = [
  { id: 'a', name: 'Zoë €', price: 1.5 },
  { id: 'b', name: 'Bob', price: 20 },
];
const CLEAN = 'id,name,price\na,Zoë €,1.5\nb,Bob,20\n';
const SEMICOLONS = 'id;name;price\na;Zoë €;1,5\nb;Bob;20\n';

test.each([
  ['a BOM and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
  ['CR', CLEAN.replaceAll('\n', '\r')],
  ['tabs', CLEAN.replaceAll(',', '\t')],
  ['semicolons and decimal commas', SEMICOLONS],
  ['a title with a comma above semicolons', `Prices, 2024\n${SEMICOLONS}`],
  ['a sep= line', `sep=;\n${SEMICOLONS}`],
  ['empty rows', `\n${CLEAN.replaceAll('\n', '\n,,\n \n')}`],
  ['a padded title', `Prices,,\n,,\n${CLEAN}`],
  ['a block above the header', `Prices\nExported,today\n\n${CLEAN}`],
  ['padded headers', CLEAN.replace('id,name,price', ' id ,name , price')],
  ['spaces after commas', CLEAN.replaceAll(',', ', ').replace('Bob', '"Bob"')],
  ['trailing empty columns', CLEAN.replaceAll('\n', ',,\n')],
  ['UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le'), { encoding: 'utf-16le' }],
  ['Windows-1252', Buffer.from(CLEAN.replace('€', '\x80'), 'latin1'), { encoding: 'windows-1252' }],
  ['no header', CLEAN.slice(14), { columns: ['id', 'name', 'price'] }],
  ['a header on a given line', `"x,y,z\r\n${CLEAN}`, { headerLine: 2 }],
  ['a JSON array', `\ufeff${JSON.stringify(people, null, 2)}`],
  ['JSON Lines', people.map((row) => JSON.stringify(row)).join('\r\n\r\n')],
  ['objects as jq prints them', people.map((row) => JSON.stringify(row, null, 2)).join('\n')],
  ['wrapped JSON', JSON.stringify({ n: 2, data: { people } }), { rows: 'data.people' }],
])('a file with %s gives the same objects', async (_, content, options = {}) => {
  const { keys, values, bad } = await read(content, options);
  expect({ keys, values, bad }).toEqual({ keys: ['1', '2'], values: people, bad: [] });
});

test.each([
  ['1|-2.50||1e-7', [1, -2.5, null, 1e-7]],
  ['TRUE|false', [true, false]],
  ['"1,234.5"|"2,000"', [1234.5, 2000]],
  ['9.50|12.25|3', [9.5, 12.25, 3]],
  ['1.9|1.10'],
  ['-1.9|-1.10'],
  ['00501|10001'],
  ['1|9007199254740993'],
  ['1|0.1234567890123456789'],
  ['1|+4712345678'],
  ['1|12E3'],
  ['1|123 456 789'],
  ['192.168.100.200|10.100.100.100'],
  ['1|true|'],
  [`${'1234567890|'.repeat(3000)}x`],
])('a column is typed as a whole, and only without loss: case %#', async (cells, typed = cells.split('|')) => {
  const { values } = await read(`k,v\nk,${cells.replaceAll('|', '\nk,')}`);
  expect(values.map(({ v }) => v)).toEqual(typed);
});

test('flags settle the types, and a note tells of a column that nearly was numbers', async () => {
  const table = 'a;b;c\n1,234;1.10;NA\n2;2;3\n';
  expect((await read(table, { decimal: 'comma', text: ['b'], null: ['NA'] })).values[0]).toEqual({
    a: 1.234,
    b: '1.10',
    c: null,
  });
  expect((await read(table)).notes).toEqual([
    expect.stringContaining('is 1234'),
    expect.stringContaining('"c" stays text, since line 2 has "NA"'),
  ]);
});

test.each([
  ['a;b\nx;1,234\n', /line 2: "1,234".*--decimal/],
  ['a,b;c\nx,y;z\n', /--delimiter/],
  ['1,Ann\n2,Bob\n', /--columns/],
  ['# name,city\nAnn,Oslo\nBob,Rome', /line 1 or line 2: give --header-line/],
  ['name\nSmith, John\nDoe, Jane\nRoe, Al\n', /line 1 or line 2/],
  ['{"kind":"ringdex-dump","version":1}', /ringdex restore/],
  ['a,a\nx,y\n', /"a" twice/],
  [Buffer.from('a\né\n', 'latin1'), /--encoding/],
  [Buffer.from('a,b\n', 'utf16le'), /--encoding/],
  ['{"data":[{"a":1}]}', /--rows "data"/],
  ['[{"a":1},\n{"a":', /line 2: the JSON is cut off/],
  ['[{"a":1},\n{a:2}]', /line 2: the file is not JSON/],
  ['\n', /empty/],
])('a file that is in doubt is refused with the cause: case %#', async (content, message) => {
  await expect(read(content)).rejects.toThrow(message);
});

test('bad rows and repeated keys are reported with their lines, and the others are kept', async () => {
  const lines = [
    'k,v',
    '01,"two',
    'lines"',
    'b',
    '01,x',
    ',x',
    'c,5" nail',
    'd,"open',
    'e,"x"',
    'f,1,2',
    'g,"open',
    'h,1',
  ];
  const { keys, values, bad } = await read(lines.join('\r\n'), { key: 'k' });
  expect(keys).toEqual(['01', 'c']);
  expect(values.map(({ v }) => v)).toEqual(['two\nlines', '5" nail']);
  const causes = [/^4: .*1 cell/, /^5: .*on line 2/, /^6: .*empty/, /^8: a quote/, /^10: .*3 cells/, /^11: a quote/];
  expect(bad).toEqual(causes.map((cause) => expect.stringMatching(cause)));
});

test('a repeated key is found far from its first use, and on the same line', async () => {
  const rows = Array.from({ length: 3001 }, (_, at) => ({ user: { id: at % 3000 } }));
  const { keys, bad } = await read(JSON.stringify(rows), { key: 'user.id' });
  expect([keys.length, bad]).toEqual([3000, ['1: the key "0" was already used on line 1']]);
});

test.each([
  ['JSON', '[{"n":0.1,"s":"9007199254740993"},\n{"n":9007199254740993},\n7]'],
  ['JSON Lines', '{"n":0.1,"s":"9007199254740993"}\n{"n":9007199254740993}\n7'],
])('a number in %s that a double would change needs a flag', async (_, content) => {
  expect((await read(content)).bad).toEqual([
    expect.stringMatching(/^2: .*--big-numbers/),
    '3: the row is 7, and not an object',
  ]);
  expect((await read(content, { bigNumbers: 'text' })).values[1]).toEqual({ n: '9007199254740993' });
  expect((await read(content, { bigNumbers: 'round' })).values[1]).toEqual({ n: 2 ** 53 });
});

test.each(['__proto__,constructor\nx,y', '[{"__proto__":"x","constructor":"y"}]'])(
  'any name is data in %j',
  async (content) => {
    const { keys, values } = await read(content, { key: '__proto__' });
    expect(JSON.stringify([keys, values])).toBe('[["x"],[{"__proto__":"x","constructor":"y"}]]');
  },
);

test('a row replaces siblings and binary data only when it may, and a unique index reports its line', async () => {
  const cluster = await openInMemory({ nodes: 1, nVal: 1, ringSize: 8 });
  const bucket = cluster.bucket('b');
  await bucket.setProps({ allowMult: true });
  await bucket.put('1', 'x');
  await bucket.put('1', 'y');
  await cluster.bucket('b', { encoding: 'buffer' }).put('2', Uint8Array.of(255));
  const refused = [];
  const write = (to, content, replace) =>
    withFile(content, {}, (file) =>
      writeRows(file, cluster, {
        bucket: to,
        type: 'default',
        replace,
        onProgress() {},
        onBadRow: ({ line }) => refused.push(line),
      }),
    );
  await expect(write('b', CLEAN, false)).rejects.toThrow('already has the key "1"');
  expect(await write('b', CLEAN, true)).toEqual({ written: 2, replaced: 2, failed: 0 });
  expect((await bucket.getMany(['1', '2'])).map(({ value }) => value)).toEqual(people);

  const unique = cluster.bucket('u');
  await unique.createIndex({ name: 1 }, { unique: true });
  await unique.put('other', { name: 'Bob' });
  expect(await write('u', CLEAN, false)).toEqual({ written: 1, replaced: 0, failed: 1 });
  expect(refused).toEqual([3]);
});

test('nothing in a cell changes in silence', async () => {
  expect((await read('k;v\na;1,9\nb;1,10\n')).values.map(({ v }) => v)).toEqual(['1,9', '1,10']);
  expect((await read('k,v\na,"255,128,100"\n')).notes).toEqual([expect.stringMatching(/is 255128100 \(see --text/)]);
  expect((await read('k,v\na,"said ""hi"" twice" ok\nb,"x" y\n')).bad).toEqual([
    expect.stringMatching(/^2: text follows/),
  ]);
  expect((await read('[{"a":"\ufeffx\\n\ufeff","b":"\\ufeff"}]')).values).toEqual([
    { a: '\ufeffx\n\ufeff', b: '\ufeff' },
  ]);
});

test('stray quotes between tabs swallow no rows', async () => {
  const table = 'id\tsize\n1\t"big\n2\tsmall\n3\tpipe 3"\n4\tx';
  expect((await read(table)).bad).toEqual([expect.stringMatching(/^2: .*--quote none/)]);
  expect((await read(table, { quote: 'none' })).values.map(({ size }) => size)).toEqual([
    '"big',
    'small',
    'pipe 3"',
    'x',
  ]);
  expect((await read(table, { quote: 'double' })).values).toHaveLength(2);
});
