import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { RingdexError } from 'ringdex';
import { describe, expect, test } from 'vitest';
import { stopAll } from '../support/clusters.js';
import { partsOf, start } from './http-support.js';

const INDEX = '/buckets/b/index';

describe('index queries', () => {
  test('pages of any size join up to the rows of a plain sort', async () => {
    const { cluster, call } = await start();
    const terms = [-(10n ** 700n), -(2n ** 31n) - 1n, -1n, 0n, 255n, 256n, 2n ** 31n, 10n ** 30n];
    const keys = ['a', 'b+', 'é'];
    await cluster.bucket('b').putMany(keys.map((key) => ({ key, value: 1, indexes: { n_int: terms } })));
    const pairs = terms.flatMap((term) => keys.map((key) => ({ [term]: key })));
    for (const [query, size, expected] of [
      [`n_int/${terms[0]}/${terms.at(-1)}`, 1, pairs],
      [`n_int/${terms[0]}/${terms.at(-1)}`, 7, pairs],
      ['n_int/256', 2, keys],
      ['$key/a/%FF', 1, keys],
      ['$bucket/x/y', 3, keys],
    ]) {
      const rows = [];
      let page = { continuation: '' };
      while (page.continuation !== undefined) {
        const path = `${INDEX}/${query}?return_terms=TRUE&max_results=${size}&continuation=${page.continuation}`;
        page = (await call(`GET ${path}`)).json();
        const found = page.results ?? page.keys;
        expect('continuation' in page).toBe(found.length === size);
        rows.push(...found);
      }
      expect(rows).toEqual(expected);
    }
  });

  test('listings hold live keys only, whole or streamed, in either form of path', async () => {
    const { call, put } = await start();
    for (const key of ['a', '%FF', 'gone']) await put(`/buckets/b/keys/${key}`, 'v');
    await call('DELETE /riak/b/gone');
    for (const [path, text] of [
      ['/buckets/b/keys', '{}'],
      ['/buckets/b/keys?keys=true', '{"keys":["a","\\udcff"]}'],
      ['/buckets/b/keys?keys=stream', '{"keys":["a","\\udcff"]}{"keys":[]}'],
      ['/buckets?buckets=true', '{"buckets":["b"]}'],
      ['/riak?buckets=stream', '{"buckets":["b"]}{"buckets":[]}'],
      ['/types/multi/buckets?buckets=true', '{"buckets":[]}'],
    ]) {
      expect((await call(`GET ${path}`)).text, path).toBe(text);
    }
    expect((await call('GET /riak/b?keys=true')).json()).toMatchObject({ props: { n_val: 3 }, keys: ['a', '\udcff'] });
  });

  test('bad queries get Riak’s words', async () => {
    const { call } = await start();
    for (const [query, text] of [
      ['f/x', 'Invalid query: {unknown_field_type,<<"f">>}\n'],
      ['f_int/1/x', 'Invalid query: {field_parsing_failed,{<<"f_int">>,<<"x">>}}\n'],
      ['f_bin/x?pagination_sort=x', 'Invalid "pagination_sort". "x" is not a boolean'],
      ['f_bin/x?max_results=0', 'Invalid "max_results". 0 is not a positive integer'],
      ['f_bin/x?max_results=x', 'Invalid "max_results". "x" is not a positive integer'],
      ['f_bin/x?timeout=x', 'Bad timeout value "x". Must be a non-negative integer\n'],
      ['f_bin/x?term_regex=(&stream=true', 'Invalid term regular expression "(" : '],
      ['f_int/1?term_regex=1', 'Can not use term regular expressions on integer queries'],
      ['f_bin/x?continuation=zz', 'Invalid continuation'],
      ['f_int/1/2?continuation=g2gCbQAAAARPYmFubQAAAANhZGE=', 'Invalid continuation'],
      ['f_bin/a/b/c', 'Invalid query'],
    ]) {
      expect(await call(`GET ${INDEX}/${query}`)).toMatchObject({ status: 400, text: expect.stringContaining(text) });
    }
  });

  test('a fault is the status of a whole answer, and the last part of a stream', async () => {
    const { cluster, call } = await start();
    const lastPart = async (query) => partsOf(await call(`GET ${INDEX}/f_bin/x?stream=true${query}`)).at(-1).body;
    const held = cluster.faults.hold({ kind: 'scan' });
    expect(await call(`GET ${INDEX}/f_bin/x?timeout=20`)).toMatchObject({ status: 503, text: 'request timed out\n' });
    expect(await lastPart('&timeout=20')).toBe('{"error":"timeout"}');
    held.heal();
    await stopAll(cluster, ['n1', 'n2', 'n3']);
    const { status, text } = await call(`GET ${INDEX}/f_bin/x`);
    expect([status, text]).toEqual([500, expect.stringContaining('{error,insufficient_vnodes_available}')]);
    expect(await lastPart('')).toBe('{"error":"insufficient_vnodes_available"}');
  });
});

describe('a long answer', () => {
  const ROWS = 1_000_000;
  const row = `m\0${'k'.repeat(1000)}`;

  /** Every query gives a gigabyte of rows, made as they are read, so that the test can count them. */
  async function startEndless(failAt = Infinity) {
    let end;
    const source = { read: 0, ended: new Promise((resolve) => (end = resolve)) };
    async function* stream() {
      try {
        for (; source.read < ROWS; source.read++) {
          if (source.read === failAt) throw new RingdexError('TIMEOUT', 'too slow');
          yield [row];
        }
      } finally {
        end();
      }
    }
    const wrap = (cluster) => ({ rawBucket: (...given) => Object.assign(cluster.rawBucket(...given), { stream }) });
    return { source, ...(await start({ wrap })) };
  }

  async function untilStill(source) {
    for (let still = 0; still < 200; ) {
      const before = source.read;
      await setImmediate();
      still = source.read === before ? still + 1 : 0;
    }
    return source.read;
  }

  test.each([
    `${INDEX}/f_bin/a/z?stream=true`,
    `${INDEX}/f_bin/a/z`,
    '/buckets/b/keys?keys=stream',
    '/buckets/b/keys?keys=true',
  ])('%s is read no faster than the client reads, and not after it leaves', async (path) => {
    const { source, dial } = await startEndless();
    const socket = dial();
    socket.write(`GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`);
    await once(socket, 'readable');
    const stalledAt = await untilStill(source);
    expect(stalledAt).toBeLessThan(ROWS / 20);
    for await (const _ of socket.iterator({ destroyOnReturn: false })) if (source.read > stalledAt) break;
    socket.destroy();
    await source.ended;
    expect(source.read).toBeLessThan(ROWS / 10);
  });

  test('that fails after its status has gone is never taken for whole', async () => {
    const { call } = await startEndless(2000);
    await expect(call(`GET ${INDEX}/f_bin/a/z`)).rejects.toThrow('aborted');
  });

  test('that is waiting on the ring is cancelled when its client leaves', async () => {
    let end;
    const ended = new Promise((resolve) => (end = resolve));
    const watched = (bucket) => ({
      async *stream(...given) {
        try {
          yield* bucket.stream(...given);
        } catch (error) {
          end(error.code);
        }
      },
    });
    const { cluster, dial } = await start({
      wrap: (real) => ({ rawBucket: (...given) => watched(real.rawBucket(...given)) }),
    });
    const held = cluster.faults.hold({ kind: 'scan' });
    const socket = dial();
    socket.write(`GET ${INDEX}/f_bin/x HTTP/1.1\r\nHost: localhost\r\n\r\n`);
    await held.reached();
    socket.destroy();
    expect(await ended).toBe('ABORTED');
  });
});
