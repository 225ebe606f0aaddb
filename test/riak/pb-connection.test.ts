import { once } from 'node:events';
import { describe, expect, test, vi } from 'vitest';
import { dial, frameOf, servedOverPb } from './pb-support.js';

const ada = { bucket: 'boats', key: 'ada' };
const put = (value) => frameOf('Put', { ...ada, content: { value } });
const ports = { bucket: 'boats', index: 'port_bin', qtype: 1, rangeMin: '', rangeMax: 'z' };

/** Resolves once `count` has stood still while another client was served fifty times over. */
async function standstill(other, count) {
  for (let before; before !== count(); ) {
    before = count();
    for (let turn = 0; turn < 50; turn++) expect((await other.ask('Ping')).name).toBe('PingReply');
  }
}

describe('framing', () => {
  test.each([
    ['4 GB', [0xff, 0xff, 0xff, 0xff], /4294967295, over the limit/],
    ['no bytes', [0, 0, 0, 0], /length 0/],
  ])('a frame that claims %s is refused on its length alone', async (_, header, text) => {
    const { client } = await servedOverPb();
    client.socket.write(Buffer.from(header));
    expect((await client.next()).errmsg).toMatch(text);
    expect(await client.next()).toBeUndefined();
  });

  test.each(['POST', 'GET', 'PUT', 'OPTIONS'])('an HTTP %s that carries a frame stores nothing', async (method) => {
    const { client, cluster } = await servedOverPb();
    const body = put('planted');
    client.socket.write(`${method} / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: ${body.length}\r\n\r\n`);
    client.socket.write(body);
    expect((await client.next()).name).toBe('Error');
    expect(await client.next()).toBeUndefined();
    expect(await cluster.listBuckets()).toEqual([]);
  });

  test('pipelined requests are answered in order, even after the client has stopped sending', async () => {
    const { client } = await servedOverPb();
    const values = Array.from({ length: 100 }, (_, at) => `${at}`.padEnd(3000));
    client.socket.end(Buffer.concat(values.flatMap((value) => [put(value), frameOf('Get', ada)])));
    for (const value of values) {
      expect((await client.next()).name).toBe('PutReply');
      expect((await client.next()).content).toMatchObject([{ value }]);
    }
    expect(await client.next()).toBeUndefined();
  });

  test('a request during a stream gets an error and a close', async () => {
    const { client, cluster } = await servedOverPb();
    const held = cluster.faults.hold({ kind: 'scan' });
    client.socket.write(frameOf('ListKeys', ada));
    await held.reached();
    expect((await client.ask('Ping')).errmsg).toMatch(/still streaming/);
    expect(await client.next()).toBeUndefined();
  });
});

describe('frames that have arrived in part', () => {
  const bytesFree = 2 << 20;
  const large = put(Buffer.alloc(1 << 20));

  test.each(['finishes', 'leaves'])('share a budget, which a client gives back when it %s', async (ending) => {
    const budget = { bytesFree };
    const { client, accepted, port } = await servedOverPb({}, budget);
    client.socket.write(large.subarray(0, -1));
    await vi.waitUntil(() => accepted[0]?.bytesRead === large.length - 1, { timeout: 30_000, interval: 5 });

    const refused = await dial(port);
    refused.socket.write(Buffer.concat([frameOf('Ping'), large]));
    expect((await refused.next()).name).toBe('PingReply');
    expect((await refused.next()).errmsg).toBe('Too many large requests at once');
    expect(await refused.next()).toBeUndefined();

    if (ending === 'finishes') {
      client.socket.write(large.subarray(-1));
      expect((await client.next()).name).toBe('PutReply');
    } else {
      client.socket.destroy();
      await once(accepted[0], 'close');
    }
    expect(budget).toEqual({ bytesFree });
  });

  test('need none of it if they are small', async () => {
    const { client, accepted } = await servedOverPb({}, { bytesFree: 0 });
    const small = put('x'.repeat(5000));
    client.socket.write(small.subarray(0, 100));
    await vi.waitUntil(() => accepted[0]?.bytesRead === 100, { timeout: 30_000, interval: 5 });
    client.socket.write(small.subarray(100));
    expect((await client.next()).name).toBe('PutReply');
  });
});

describe('a client that leaves', () => {
  test.each([true, false])('cancels its query, with stream %s', async (stream) => {
    const { client, cluster, service } = await servedOverPb({ timeoutMs: 600_000 });
    const query = vi.spyOn(service, 'query');
    const held = cluster.faults.hold({ kind: 'scan' });
    client.socket.write(frameOf('Index', { ...ports, stream }));
    await held.reached();
    client.socket.resetAndDestroy();
    // The scans are still held, so only a cancellation lets the batches end.
    const { batches } = await query.mock.results[0].value;
    expect(await batches.next()).toEqual({ done: true, value: undefined });
  });
});

describe('a client that does not read', () => {
  /** Asks for a stream and reads none of it, then reads some and leaves. Returns the rows read by the server at each point. */
  async function stallThenLeave({ client, accepted: [socket], port }, rowsRead) {
    const other = await dial(port);
    client.socket.pause().write(frameOf('Index', { ...ports, stream: true, returnTerms: true }));
    await vi.waitUntil(() => socket.writableLength > 0, { timeout: 30_000, interval: 10 });
    await standstill(other, rowsRead);
    const stalled = rowsRead();
    expect(socket.writableLength).toBeLessThan(256 << 10);

    client.socket.resume();
    for (let rows = 0; rows <= stalled; ) rows += (await client.next()).results.length;
    client.socket.destroy();
    await new Promise((resolve) => socket.once('close', resolve));
    await standstill(other, rowsRead);
    return { stalled, left: rowsRead() };
  }

  test('holds up its query, and nobody else', async () => {
    const scene = await servedOverPb();
    const boats = scene.cluster.bucket('boats');
    await boats.setProps({ nVal: 1 });
    const indexes = { port_bin: Array.from({ length: 1000 }, (_, at) => String(at)) };
    for (let at = 0; at < 10; at++) await boats.put(`${at}`.padEnd(4000), 0, { indexes });
    const { stalled } = await stallThenLeave(scene, () => scene.service.stats().index_rows_total);
    expect(stalled).toBeLessThan(5000);
  });

  test('has only what the sockets can hold taken from a stream of a million rows', async () => {
    const scene = await servedOverPb();
    // Storing a million entries takes too long for a test, so the rows are made as they are asked for.
    const batch = Array.from({ length: 500 }, (_, term) => ({ term: String(term), key: 'k'.repeat(200) }));
    let rowsRead = 0;
    const batches = (async function* () {
      while (rowsRead < 1_000_000) {
        rowsRead += batch.length;
        yield batch;
      }
    })();
    vi.spyOn(scene.service, 'query').mockResolvedValue({ withTerms: true, batches, continuation: () => undefined });
    const { stalled, left } = await stallThenLeave(scene, () => rowsRead);
    expect(stalled).toBeLessThan(100_000);
    expect(left).toBeLessThan(1_000_000);
    expect((await batches.next()).done).toBe(true);
  });

  test('has neither its requests nor its replies pile up in the server', async () => {
    const { client, service, accepted, port } = await servedOverPb();
    await client.ask('Put', { ...ada, content: { value: Buffer.alloc(1 << 20) } });
    const [socket] = accepted;
    const readBefore = socket.bytesRead;
    const paused = once(socket, 'pause');
    client.socket.pause().write(Buffer.alloc(17 * 100_000, frameOf('Get', ada)));
    await paused;
    await standstill(await dial(port), () => service.stats().node_gets_total);
    expect(socket.writableLength).toBeLessThan(2 << 20);
    expect(socket.bytesRead - readBefore).toBeLessThan(512 << 10);
    expect(service.stats().node_gets_total).toBeLessThan(50);
  });
});
