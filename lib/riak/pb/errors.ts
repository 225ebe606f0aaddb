// Refusals in the words of Riak's error frames, which clients match.
import { printBinary, printFault, type Refusal, refusalOf } from '../service/refusal.js';
import { encodeFrame, type MessageName } from './schema.js';

const OVER_LIMIT = / is (\d+), over the limit of \d+ \((valueBytesMax|objectBytesMax|siblingsMax)\)/;

export function errorFrame(text: string): Buffer {
  return encodeFrame('Error', { errmsg: Buffer.from(text), errcode: 0 });
}

export function refusalFrame(error: unknown, request: MessageName | undefined): Buffer {
  return errorFrame(wordRefusal(refusalOf(error), request));
}

/** Where Riak has no text for a cause, or answers it with a crash, the text is the refusal's own. */
function wordRefusal({ reason, message }: Refusal, request: MessageName | undefined): string {
  switch (reason.kind) {
    case 'no_type':
      if (request === 'GetTypeProps') return `Invalid bucket type: ${printBinary(Buffer.from(reason.type))}`;
      if (request === 'SetTypeProps') return 'Invalid bucket properties: not_active';
      return request === 'Get' || request === 'Put' || request === 'Delete'
        ? 'no_type'
        : `No bucket-type named '${reason.type}'`;
    case 'precommit_fail':
      return `{precommit_fail,[${reason.faults.map(printFault).join(',')}]}`;
    // Clients know a failed pre-commit hook as a write that was refused for its content, and not stored.
    case 'invalid_index':
    case 'term_held':
      return `{precommit_fail,{${reason.kind},${JSON.stringify(message)}}}`;
    case 'bad_query':
      return `Invalid query: ${printFault(reason.fault)}`;
    case 'bad_regex':
      return `Invalid term regular expression ${JSON.stringify(reason.regex)} : ${message}`;
    case 'regex_on_integer':
      return 'Can not use term regular expression in integer query';
    case 'n_val_violation':
      return `{n_val_violation,${reason.nVal}}`;
    case 'unsatisfied':
      return `{${reason.quorum}_val_unsatisfied,${reason.wanted},${reason.got}}`;
    case 'match_found':
    case 'modified':
    case 'notfound':
      return reason.kind;
    case 'timeout':
      return request === 'Index' ? '{error,timeout}' : 'timeout';
    case 'insufficient_vnodes_available':
      return '{error,insufficient_vnodes_available}';
    case 'too_large': {
      const [, size, limit] = OVER_LIMIT.exec(message) ?? [];
      if (limit === undefined) return message;
      return `{${limit === 'siblingsMax' ? 'too_many_siblings' : 'too_large'},${size}}`;
    }
    case 'invalid':
      return request === 'SetProps' || request === 'SetTypeProps' ? `Invalid bucket properties: ${message}` : message;
    default:
      return message;
  }
}
