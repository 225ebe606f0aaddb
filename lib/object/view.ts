// A view is the part of a value that a field index names. Each of the value's entries in that index carries it, so a
// query that needs nothing more reads no object. A record holds the view once, as a term that gets no entry of its own.
import { type Encoded, type Entry, fieldOfEntry } from '../index/entries.js';
import { isHidden } from '../index/term.js';
import { asBuffer, type ByteString, fromBytes, toBytes, toText } from '../util/bytes.js';
import { unlessRefused } from '../util/errors.js';
import type { StoredObject } from './record.js';
import { asEncoded, documentOf, encodeValue, isMessagePack } from './value.js';

/** No other term of a hidden field starts with this, and it sorts before them. */
export const VIEW_MARK = '\x01';
/** The copies of one view, over all of its value's entries, take at most this. Otherwise they carry none. */
const VIEW_BYTES_MAX = 16 << 10;

/** A letter for the encoding, and then JSON, or MessagePack in base64. It is undefined if the entries are to carry none. */
export function encodeView(view: unknown, { contentType }: Encoded, entries: number): ByteString | undefined {
  const isPacked = isMessagePack(contentType);
  const bytes = unlessRefused(() => asBuffer(encodeValue(isPacked ? 'msgpack' : 'json', view)));
  if (!bytes || bytes.length * entries > VIEW_BYTES_MAX) return undefined;
  return isPacked ? `m${bytes.toString('base64')}` : `j${fromBytes(bytes)}`;
}

export function decodeView(view: ByteString): unknown {
  return view[0] === 'j' ? JSON.parse(toText(view.slice(1))) : documentOf(storedFormOf(view));
}

function storedFormOf(view: ByteString): Encoded {
  const text = view.slice(1);
  return view[0] === 'j' ? asEncoded('json', toBytes(text)) : asEncoded('msgpack', Buffer.from(text, 'base64'));
}

/** An object that has the view as its value, and nothing else. */
export function objectOfView(view: ByteString): StoredObject {
  const sibling = { ...storedFormOf(view), meta: [], entries: [], seqNo: 0, lastModified: 0, expiresAt: 0 };
  return { seqNo: 0, generation: 0, siblings: [sibling], jobs: [] };
}

export function isViewEntry(entry: Entry): boolean {
  const termAt = entry.indexOf('\0') + 1;
  return entry[termAt] === VIEW_MARK && isHidden(fieldOfEntry(entry));
}
