import { crc32 } from 'node:zlib';
import { type ByteString, toBytes } from './bytes.js';

const VERSION = 1;
const HEADER_BYTES = 9;
const BLANK_HEADER = '\0'.repeat(HEADER_BYTES);

/** A URL-safe string that carries `payload`, and opens only for the same `scope`. It is checked, not secret. */
export function sealToken(scope: string, payload: ByteString): string {
  const token = toBytes(BLANK_HEADER + payload);
  token[0] = VERSION;
  token.writeUInt32BE(crc32(scope), 5);
  token.writeUInt32BE(crc32(token.subarray(5)), 1);
  return token.toString('base64url');
}

export function openToken(scope: string, text: unknown): { payload: ByteString } | 'damaged' | 'foreign' {
  if (typeof text !== 'string') return 'damaged';
  const token = Buffer.from(text, 'base64url');
  // Decoding skips stray characters, so only a token that encodes back to itself is whole.
  if (token.length < HEADER_BYTES || token[0] !== VERSION || token.toString('base64url') !== text) return 'damaged';
  if (token.readUInt32BE(1) !== crc32(token.subarray(5))) return 'damaged';
  return token.readUInt32BE(5) === crc32(scope) ? { payload: token.toString('latin1', HEADER_BYTES) } : 'foreign';
}
