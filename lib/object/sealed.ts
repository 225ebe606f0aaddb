// Checksummed MessagePack: the encoding of records, journal records and checkpoints.
import { crc32 } from 'node:zlib';
import { isNativeAccelerationEnabled, Packr } from 'msgpackr';
import { asBuffer, type ByteString } from '../util/bytes.js';

const CHECKSUM_BYTES = 4;
const BYTE_ORDER_MARK = Buffer.from('\ufeff');
const packr = new Packr({ useRecords: false });

/** Encodes `data` after a checksum of `label` and the data, since LevelDB does not verify what it reads. */
export function seal(label: ByteString, data: unknown): Uint8Array {
  const body = packr.pack(data);
  const sealed = Buffer.allocUnsafe(CHECKSUM_BYTES + body.length);
  sealed.writeUInt32BE(crc32(body, crc32(label)));
  sealed.set(body, CHECKSUM_BYTES);
  return sealed;
}

/** Whether these are the bytes that were sealed under this label. */
export function isIntact(label: ByteString, sealed: Uint8Array): boolean {
  if (sealed.length <= CHECKSUM_BYTES) return false;
  return asBuffer(sealed).readUInt32BE(0) === crc32(sealed.subarray(CHECKSUM_BYTES), crc32(label));
}

/** Decodes intact bytes. Any bytes in the result share their memory. */
export function unseal(sealed: Uint8Array): unknown {
  const body = sealed.subarray(CHECKSUM_BYTES);
  const mayLoseMark = !isNativeAccelerationEnabled && asBuffer(body).includes(BYTE_ORDER_MARK);
  return mayLoseMark ? unpackExactly(asBuffer(body)) : packr.unpack(body);
}

/**
 * Decodes the MessagePack forms that `seal` writes, for the rare record that may hold U+FEFF. Without its native addon,
 * msgpackr reads long text with a TextDecoder, which drops that character at the start.
 */
function unpackExactly(bytes: Buffer): unknown {
  let at = 0;
  const take = (length: number): Buffer => bytes.subarray(at, (at += length));
  const unsigned = (width: number): number => take(width).readUIntBE(0, width);
  const list = (length: number): unknown[] => Array.from({ length }, next);
  const map = (length: number): unknown => Object.fromEntries(Array.from({ length }, () => list(2)));
  function next(): unknown {
    const head = unsigned(1);
    if (head < 0x80) return head;
    if (head < 0x90) return map(head - 0x80);
    if (head < 0xa0) return list(head - 0x90);
    if (head < 0xc0) return take(head - 0xa0).toString();
    if (head >= 0xe0) return head - 0x100;
    if (head === 0xc0) return null;
    if (head === 0xc2 || head === 0xc3) return head === 0xc3;
    if (head >= 0xc4 && head <= 0xc6) return take(unsigned(1 << (head - 0xc4)));
    if (head === 0xcb) return take(8).readDoubleBE();
    if (head >= 0xcc && head <= 0xce) return unsigned(1 << (head - 0xcc));
    if (head >= 0xd0 && head <= 0xd2) return take(1 << (head - 0xd0)).readIntBE(0, 1 << (head - 0xd0));
    // msgpackr writes undefined as an extension of type 0 that holds a zero.
    if (head === 0xd4 && unsigned(2) === 0) return undefined;
    if (head >= 0xd9 && head <= 0xdb) return take(unsigned(1 << (head - 0xd9))).toString();
    if (head === 0xdc || head === 0xdd) return list(unsigned(2 << (head - 0xdc)));
    if (head === 0xde || head === 0xdf) return map(unsigned(2 << (head - 0xde)));
    throw new Error(`no record holds the MessagePack type 0x${head.toString(16)}`);
  }
  return next();
}
