// Reads MessagePack. Without its native addon, msgpackr reads long text with a TextDecoder, which drops U+FEFF at the start.
import type { Packr } from 'msgpackr/pack';
// Unlike the main entry point, `msgpackr/pack` and `msgpackr/unpack` do not load the addon.
import * as decoding from 'msgpackr/unpack';
import { asBuffer } from '../util/bytes.js';

/** The types of this entry point leave the flag out. It turns true once a store on disk has been opened. */
const addon = decoding as { readonly isNativeAccelerationEnabled?: boolean };
const BYTE_ORDER_MARK = Buffer.from('\ufeff');

export function unpack(packr: Packr, bytes: Uint8Array): unknown {
  const unpacked: unknown = packr.unpack(bytes);
  const mayLackMark = !addon.isNativeAccelerationEnabled && asBuffer(bytes).includes(BYTE_ORDER_MARK);
  return mayLackMark ? unpackExactly(packr, asBuffer(bytes)) : unpacked;
}

/** Reads the text of valid MessagePack itself, and so the arrays and maps too. It leaves every other part to msgpackr. */
function unpackExactly(packr: Packr, bytes: Buffer): unknown {
  let at = 0;
  const take = (length: number): Buffer => bytes.subarray(at, (at += length));
  const unsigned = (width: number): number => take(width).readUIntBE(0, width);
  const list = (length: number): unknown[] => Array.from({ length }, next);
  const map = (length: number): unknown => Object.fromEntries(Array.from({ length }, () => list(2)));
  function next(): unknown {
    const start = at;
    const head = unsigned(1);
    if (head >= 0x80 && head < 0x90) return map(head - 0x80);
    if (head >= 0x90 && head < 0xa0) return list(head - 0x90);
    if (head >= 0xa0 && head < 0xc0) return take(head - 0xa0).toString();
    if (head >= 0xd9 && head <= 0xdb) return take(unsigned(1 << (head - 0xd9))).toString();
    if (head === 0xdc || head === 0xdd) return list(unsigned(2 << (head - 0xdc)));
    if (head === 0xde || head === 0xdf) return map(unsigned(2 << (head - 0xde)));
    if (head >= 0xc4 && head <= 0xc6) take(unsigned(1 << (head - 0xc4)));
    else if (head >= 0xc7 && head <= 0xc9) take(unsigned(1 << (head - 0xc7)) + 1);
    else if (head >= 0xca && head <= 0xd3) take(1 << (head & 3));
    else if (head >= 0xd4 && head <= 0xd8) take((1 << (head - 0xd4)) + 1);
    return packr.unpack(bytes.subarray(start, at));
  }
  return next();
}
