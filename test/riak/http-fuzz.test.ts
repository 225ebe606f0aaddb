import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { HttpError, negotiate } from '../../lib/riak/http/exchange.js';
import { describe as describeContent, parseDescription } from '../../lib/riak/http/headers.js';
import { encode, parseTarget } from '../../lib/riak/http/target.js';
import { decodeContinuation, encodeContinuation } from '../../lib/riak/service/continuation.js';
import { start } from './http-support.js';

const RUNS = { seed: 1, numRuns: 500 };
const bytes = fc.uint8Array({ maxLength: 12 }).map((array) => Buffer.from(array));
const latin1 = bytes.map((buffer) => buffer.toString('latin1'));
const soup = (...pieces) =>
  fc
    .array(fc.oneof({ weight: 6, arbitrary: fc.constantFrom(...pieces) }, latin1), { maxLength: 6 })
    .map((all) => all.join(''));

describe('continuations', () => {
  const position = fc.record({ term: fc.oneof(fc.constant(undefined), bytes, fc.bigInt()), key: bytes });

  test('have the bytes that Riak gave', () => {
    const row = { term: Buffer.from('Oban'), key: Buffer.from('ada') };
    expect(encodeContinuation(row)).toBe('g2gCbQAAAARPYmFubQAAAANhZGE=');
  });

  test('read back as they were made', () => {
    fc.assert(
      fc.property(position, (row) => {
        expect(decodeContinuation(encodeContinuation(row))).toEqual(row);
      }),
      RUNS,
    );
  });

  test('that are damaged are refused, or name a row no longer than themselves', () => {
    const property = fc.property(position, fc.nat(), bytes, fc.boolean(), (row, place, patch, isCut) => {
      const token = Buffer.from(encodeContinuation(row), 'base64');
      patch.copy(token, place % token.length);
      const text = token.subarray(0, isCut ? place % token.length : undefined).toString('base64');
      let decoded;
      try {
        decoded = decodeContinuation(text);
      } catch (error) {
        return error.reason?.kind === 'invalid';
      }
      return decoded.key.length < token.length;
    });
    fc.assert(property, RUNS);
  });
});

test('any names survive a path', () => {
  const property = fc.property(fc.array(bytes), bytes, (names, value) => {
    const { segments, parameters } = parseTarget(`/${[...names.map(encode), 'end'].join('/')}?v=${encode(value)}`);
    expect(segments).toEqual([...names.map((name) => name.toString('latin1')), 'end']);
    expect(parameters.get('v')).toBe(value.toString('latin1'));
  });
  fc.assert(property, RUNS);
});

test('any stored bytes make well-formed headers', () => {
  const pairs = fc.array(fc.record({ key: bytes, value: bytes }), { maxLength: 3 });
  const links = fc.array(fc.record({ bucket: bytes, key: bytes, tag: bytes }), { maxLength: 2 });
  const contents = fc.record({
    contentType: bytes,
    charset: bytes,
    contentEncoding: bytes,
    meta: pairs,
    indexes: pairs,
    links,
  });
  const property = fc.property(contents, bytes, fc.boolean(), (content, bucket, isOldForm) => {
    const headers = describeContent({ ...content, vtag: 'v', lastModified: 0 }, { bucket, isOldForm }, 'reply');
    for (const [name, value] of headers) {
      expect(() => new Headers([[name, `(${value})`]])).not.toThrow();
      expect(name).toMatch(/^(content-type|content-encoding|link|etag|last-modified|x-riak-(meta|index)-.*)$/i);
    }
    expect(parseDescription(headers.flat()).links).toEqual(content.links);
  });
  fc.assert(property, { ...RUNS, numRuns: 200 });
});

test('the longest headers do not make a parser backtrack', () => {
  for (const piece of [' ', '<', ';', '; charset=a', '</riak/', '"', ';q=1']) {
    const long = `${piece.repeat(500_000 / piece.length)}\x7f`;
    expect(negotiate(long, ['text/plain'])).toBeUndefined();
    expect(() => parseDescription(['Content-Type', long, 'Link', long])).toThrow(HttpError);
  }
});

test('no request gets a 500, a hang or no answer', async () => {
  const { raw, call } = await start();
  const name = soup('b', 'k', 'f_bin', 'n_int', '$key', '1', '-', '%', '%00', '%ff', '+', '/', '__proto__');
  const shape = fc.constantFrom(
    '/buckets/b/keys/*',
    '/buckets/*/keys/k',
    '/buckets/b/index/*/*',
    '/buckets/b/index/f_bin/*/*',
    '/types/*/props',
    '/buckets/*/props',
    '/riak/*',
    '/*',
  );
  const parameter = fc.constantFrom(
    'r',
    'w',
    'timeout',
    'vtag',
    'keys',
    'max_results',
    'continuation',
    'term_regex',
    'stream',
  );
  const header = fc.constantFrom(
    'Content-Type',
    'Accept',
    'Link',
    'If-Match',
    'If-None-Match',
    'If-Modified-Since',
    'X-Riak-Vclock',
    'X-Riak-If-Not-Modified',
    'X-Riak-Index-n_int',
    'X-Riak-Index-f_bin',
    'X-Riak-Meta-m',
    'Referer',
  );
  const value = soup('true', '0', '9999999999999', '*', ',', ';', '"', '(', 'g20AAAABYQ==', 'text/plain', '%');
  const some = (names) => fc.array(fc.tuple(names, value), { maxLength: 2 });
  const method = fc.constantFrom('GET', 'HEAD', 'PUT', 'POST', 'DELETE');
  const statuses = new Set();
  const property = fc.asyncProperty(
    method,
    shape,
    name,
    some(parameter),
    some(header),
    async (verb, path, filler, query, headers) => {
      const target = `${path.replaceAll('*', () => filler)}?${query.map((pair) => pair.join('=')).join('&')}`;
      const lines = headers.map(([field, text]) => `${field}: ${text.replace(/[^ -~\x80-\xff]/g, '')}\r\n`).join('');
      const head = `${verb} ${target.replace(/[^!-~]/g, '%fe')} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n`;
      const reply = await raw(`${head}Content-Type: text/plain\r\n${lines}Content-Length: 1\r\n\r\nv`);
      expect(reply).toMatch(/^HTTP\/1.1 ([234]\d\d|501) /);
      statuses.add(reply.slice(9, 12));
    },
  );
  await fc.assert(property, { ...RUNS, numRuns: 400 });
  expect([...statuses]).toEqual(expect.arrayContaining(['200', '204', '400', '404']));
  expect((await call('GET /ping')).text).toBe('OK');
});
