// Query parameters, with Riak's words for the bad ones.
import { toText } from '../../util/bytes.js';
import { show } from '../../util/errors.js';
import type { Patience, QuorumName, Quorums, RiakQuorum } from '../service/types.js';
import { HttpError, type Request } from './exchange.js';

const QUORUMS = new Map<string, QuorumName>([
  ['r', 'r'],
  ['pr', 'pr'],
  ['w', 'w'],
  ['dw', 'dw'],
  ['pw', 'pw'],
  ['rw', 'rw'],
  ['node_confirms', 'nodeConfirms'],
]);

export function quorumsOf({ parameters }: Request): Quorums {
  const quorums: Partial<Record<QuorumName, RiakQuorum>> = {};
  for (const [name, text] of parameters) {
    const quorum = QUORUMS.get(name);
    if (quorum !== undefined) quorums[quorum] = parseQuorum(name, text);
    // Reads are exact, so these two change nothing, but a bad one is still a bad request.
    if ((name === 'basic_quorum' || name === 'notfound_ok') && !/^(true|false|default)$/i.test(text)) {
      throw new HttpError(400, `${name} query parameter must be true or false\n`);
    }
  }
  return quorums;
}

function parseQuorum(name: string, text: string): RiakQuorum {
  if (text === 'one' || text === 'quorum' || text === 'all' || text === 'default') return text;
  const count = parseInteger(text);
  if (count !== undefined && count >= 0) return count;
  const words = "'one', 'quorum' or 'all'";
  throw new HttpError(400, `${name} query parameter must be an integer or one of the following words: ${words}\n`);
}

export function patienceOf({ parameters, signal }: Request): Patience {
  const text = parameters.get('timeout');
  if (text === undefined) return { signal };
  const timeoutMs = parseInteger(text);
  if (timeoutMs !== undefined && timeoutMs >= 0) return { timeoutMs, signal };
  throw new HttpError(400, `Bad timeout value ${show(toText(text))}. Must be a non-negative integer\n`);
}

export function flagOf({ parameters }: Request, name: string): boolean {
  const text = parameters.get(name) ?? 'false';
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  throw new HttpError(400, `Invalid "${name}". ${show(toText(text))} is not a boolean`);
}

export function maxResultsOf({ parameters }: Request): number | undefined {
  const text = parameters.get('max_results');
  if (text === undefined) return undefined;
  const count = parseInteger(text);
  if (count !== undefined && count > 0) return count;
  throw new HttpError(400, `Invalid "max_results". ${count ?? show(toText(text))} is not a positive integer`);
}

function parseInteger(text: string): number | undefined {
  return /^[+-]?\d+$/.test(text) ? Math.min(Number(text), Number.MAX_SAFE_INTEGER) : undefined;
}
