// Checksummed MessagePack: the encoding of records, journal records and checkpoints.
import { crc32 } from 'node:zlib';
import { Packr } from 'msgpackr/pack';
import { asBuffer, type ByteString } from '../util/bytes.js';
import { unpack } from './unpack.js';

const CHECKSUM_BYTES = 4;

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
  return unpack(packr, sealed.subarray(CHECKSUM_BYTES));
}
