// Encodes the frames that list rows. protobufjs would need a buffer for each key and term, which costs more than the query.
import { type ByteString, toBytes } from '../../util/bytes.js';
import type { IndexRow } from '../service/types.js';
import { HEADER_BYTES } from './frames.js';
import { CODES } from './messages.js';

/** The tags of fields 1 and 2, where they hold bytes or a message. */
const [FIRST, SECOND] = ['\x0a', '\x12'];

/** Keys are field 1 of both replies. Field 2 of `IndexReply` holds pairs, each of a term and a key. */
export function encodeRows(
  name: 'IndexReply' | 'ListKeysReply',
  rows: readonly IndexRow[],
  withTerms: boolean,
): Buffer {
  let text = '\0'.repeat(HEADER_BYTES) + String.fromCharCode(CODES[name]);
  for (const { term, key } of rows)
    text += withTerms ? delimited(SECOND, delimited(FIRST, term) + delimited(SECOND, key)) : delimited(FIRST, key);
  const frame = toBytes(text);
  frame.writeUInt32BE(frame.length - HEADER_BYTES);
  return frame;
}

function delimited(tag: ByteString, bytes: ByteString): ByteString {
  return tag + varint(bytes.length) + bytes;
}

function varint(value: number): ByteString {
  return value < 0x80 ? String.fromCharCode(value) : String.fromCharCode(0x80 | (value & 0x7f)) + varint(value >> 7);
}
