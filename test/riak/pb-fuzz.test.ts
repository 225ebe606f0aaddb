import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { limits } from '../../lib/util/limits.js';
import { FrameReader } from '../../lib/riak/pb/frames.js';
import { MESSAGES } from '../../lib/riak/pb/messages.js';
import { CODES, decodeBody, QUORUM_CODES } from '../../lib/riak/pb/schema.js';
import { dial, frameOf, rawFrame, servedOverPb } from './pb-support.js';

const seed = 8087;

/** The frames of a whole stream, and whether a bad length ends it. */
function modelFrames(bytes) {
  const frames = [];
  while (bytes.length >= 4) {
    const length = bytes.slice(0, 4).reduce((sum, byte) => sum * 256 + byte);
    if (length === 0 || length > limits.frameBytesMax) return { frames, isBroken: true };
    if (bytes.length < 4 + length) break;
    frames.push(bytes.slice(4, 4 + length));
    bytes = bytes.slice(4 + length);
  }
  return { frames, isBroken: false };
}

describe('the frame reader', () => {
  test('finds the same frames however the stream is cut, and never overwrites one', () => {
    const whole = fc.tuple(fc.nat(255), fc.uint8Array({ maxLength: 40 })).map(([code, body]) => rawFrame(code, body));
    const piece = fc.oneof({ arbitrary: whole, weight: 12 }, { arbitrary: fc.uint8Array({ maxLength: 6 }), weight: 1 });
    const cuts = fc.array(fc.tuple(fc.integer({ min: 1, max: 60 }), fc.boolean()), { minLength: 1 });
    const property = fc.property(fc.array(piece), cuts, (pieces, steps) => {
      const bytes = Buffer.concat(pieces);
      const reader = new FrameReader();
      const frames = [];
      let isBroken = false;
      try {
        for (let at = 0, step = 0; at < bytes.length; step++) {
          const [size, isBusy] = steps[step % steps.length];
          reader.push(Buffer.from(bytes.subarray(at, (at += size))));
          if (isBusy && at < bytes.length) continue;
          for (let frame = reader.next(); frame; frame = reader.next()) frames.push(frame);
        }
      } catch (error) {
        isBroken = error.name === 'RingdexError';
      }
      expect({ frames: frames.map(({ code, body }) => [code, ...body]), isBroken }).toEqual(modelFrames([...bytes]));
    });
    fc.assert(property, { seed, numRuns: 1000 });
  });

  test('allocates, and so copies, in proportion to the bytes received and not to those claimed', () => {
    const reader = new FrameReader();
    const chunk = Buffer.alloc(100);
    const header = Buffer.alloc(4);
    header.writeUInt32BE(limits.frameBytesMax);
    using allocate = vi.spyOn(Buffer, 'allocUnsafe');
    reader.push(header);
    for (let count = 0; count < 10_000; count++) {
      reader.push(chunk);
      reader.next();
    }
    const sizes = allocate.mock.calls.map(([size]) => size);
    expect(sizes.at(-1)).toBeGreaterThanOrEqual(reader.buffered);
    expect(sizes.at(-1)).toBeLessThanOrEqual(2 * reader.buffered);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThanOrEqual(4 * reader.buffered);
  });
});

const WORDS = {
  bucket: ['boats'],
  type: ['default', 'plain'],
  index: ['f_bin', 'f_int', '$key', '$bucket'],
  continuation: ['g20AAAABYQ==', 'g2gCbQAAAARPYmFubQAAAANhZGE=', 'g2gCYQdtAAAAAWE=', 'g23/////'],
  other: ['f_bin', 'f_int', '7', '-7', 'a', '', '(', '__proto__', '\xff'],
};

/** Mostly sensible, so that requests get past the first check. */
function arbitraryOf(type, field = '') {
  if (type === 'bool') return fc.boolean();
  if (type === 'uint32') return fc.constantFrom(0, 1, 1, 2, 3, 9, 2 ** 31, 2 ** 32 - 1, ...Object.values(QUORUM_CODES));
  if (type === 'bytes') {
    const noise = fc.uint8Array({ maxLength: 12 }).map((bytes) => Buffer.from(bytes));
    return fc.oneof({ arbitrary: fc.constantFrom(...(WORDS[field] ?? WORDS.other)), weight: 6 }, noise);
  }
  const fields = Object.entries(MESSAGES[type]).map(([name, [, inner, rule]]) => {
    const value = name === 'qtype' ? fc.nat(1) : arbitraryOf(inner, name);
    if (rule === 'required') return [name, value];
    const present = rule === 'repeated' ? fc.array(value, { maxLength: 2 }) : value;
    const weight = /^(key|range)/.test(name) ? 1 : 40;
    return [name, fc.oneof({ arbitrary: fc.constant(undefined), weight }, { arbitrary: present, weight: 8 })];
  });
  return fc.record(Object.fromEntries(fields));
}

const REQUESTS = Object.keys(CODES).filter((name) => name !== 'Error' && !name.endsWith('Reply'));
const request = fc.oneof(
  ...[...REQUESTS, 'Put', 'Put', 'Index', 'Index'].map((name) =>
    arbitraryOf(name).map((message) => ({ name, frame: frameOf(name, message) })),
  ),
);
const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255), fc.nat(1), fc.nat(1)), { minLength: 1, maxLength: 3 });
const damaged = fc.tuple(request, damage).map(([{ name, frame }, edits]) => {
  const body = [...frame.subarray(5)];
  for (const [at, byte, removed, added] of edits)
    body.splice(at % (body.length + 1), removed, ...(added ? [byte] : []));
  return { name, frame: rawFrame(frame[4], body) };
});

function streams({ name, frame }) {
  try {
    return name === 'ListKeys' || decodeBody(name, frame.subarray(5)).stream;
  } catch {
    return false;
  }
}

describe('the server', () => {
  test('answers every message, whole or damaged, once, and no error is an accident', async () => {
    const { client } = await servedOverPb();
    const succeeded = new Set();
    for (const sent of fc.sample(fc.oneof(request, damaged), { seed, numRuns: 2500 })) {
      client.socket.write(sent.frame);
      const { name, errmsg = '' } = streams(sent) ? (await client.untilDone()).at(-1) : await client.next();
      expect(name).toBeOneOf(['Error', `${sent.name.replace('Type', '')}Reply`]);
      expect(errmsg, sent.frame.toString('hex')).not.toMatch(
        /Cannot (read|convert)|is not (a function|iterable)|assert/i,
      );
      if (name !== 'Error') succeeded.add(sent.name);
    }
    expect(succeeded).toEqual(new Set(REQUESTS));
    expect((await client.ask('Ping')).name).toBe('PingReply');
  });

  test('lets go of every connection that sends noise', async () => {
    const { client, port, accepted } = await servedOverPb();
    const noise = fc.array(
      fc.oneof(
        fc.uint8Array(),
        request.map(({ frame }) => frame),
      ),
      { maxLength: 4 },
    );
    for (const pieces of fc.sample(noise, { seed, numRuns: 100 })) {
      const stranger = await dial(port);
      stranger.socket.end(Buffer.concat(pieces));
      while (await stranger.next());
    }
    await expect.poll(() => accepted.filter((socket) => !socket.closed).length).toBe(1);
    expect((await client.ask('Ping')).name).toBe('PingReply');
  });
});
