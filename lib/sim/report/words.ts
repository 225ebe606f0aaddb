import type { Call } from '../checker/validate.js';
import type { RecordedEvent } from '../history.js';

const DEPTH_MAX = 8;
/** Characters that show as nothing, or that reorder the text around them. */
const UNSEEN = /[\p{Cc}\p{Cs}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu;
/** Fields that a call's heading already shows, or that only order the calls. */
const IN_HEADING = new Set(['id', 'kind', 'bucket', 'key', 'query', 'start', 'end', 'startMs', 'endMs', 'error']);

export function visible(text: string): string {
  return text.replace(UNSEEN, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

export function count(number: number): string {
  return number.toLocaleString('en-US');
}

export function duration(ms: number): string {
  return ms < 1000 ? `${Number(ms.toPrecision(3))} ms` : `${Number((ms / 1000).toFixed(2))} s`;
}

/** Any value on one line, with strings, bytes and bigints told apart. */
export function describe(value: unknown, depth = 0): string {
  if (typeof value === 'string') return visible(JSON.stringify(value));
  if (typeof value === 'bigint') return `${value}n`;
  if (value instanceof RegExp) return visible(String(value));
  if (value instanceof Uint8Array) return `bytes(${Buffer.from(value).toString('hex')})`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (depth === DEPTH_MAX) return '…';
  if (Array.isArray(value)) return `[${value.map((item) => describe(item, depth + 1)).join(', ')}]`;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return `{${fields.map(([name, field]) => `${visible(name)}: ${describe(field, depth + 1)}`).join(', ')}}`;
}

export function describeEvent({ topic, label, nodes, startMs, endMs, hits }: RecordedEvent): string {
  const words = label.split(/[^\w.@-]+/);
  const where = nodes.filter((node) => !words.includes(node)).join(', ');
  const lasted = endMs > startMs ? ` for ${duration(endMs - startMs)}` : '';
  const effect = hits === undefined ? '' : hits === 0 ? ', hit nothing' : `, hits: ${count(hits)}`;
  return visible(`at ${(startMs / 1000).toFixed(3)} s, ${topic}: ${label}${where && ` on ${where}`}${lasted}${effect}`);
}

export function headingOf(call: Call): string {
  const { key, query } = call as { key?: unknown; query?: unknown };
  const subject = [key, query].filter((part) => part !== undefined).map((part) => describe(part));
  return [call.kind, visible(call.bucket), ...subject].filter(Boolean).join(' ');
}

/** Every other field, whatever the kind of call, as a name and its text. A list of records has a line for each. */
export function fieldsOf(call: Call): [name: string, text: string][] {
  return Object.entries(call)
    .filter(([name, value]) => value !== undefined && !IN_HEADING.has(name))
    .map(([name, value]: [string, unknown]) => {
      if (!Array.isArray(value) || typeof value[0] !== 'object') return [name, describe(value)];
      return [`${name} (${value.length})`, value.map((item) => describe(item)).join('\n')];
    });
}
