// Riak's status and words for each refusal.
import { asBuffer } from '../../util/bytes.js';
import { type IndexFault, printFault, refusalOf } from '../service/refusal.js';
import { HttpError, JsonError, type Reply, textReply } from './exchange.js';

const QUOTED_BYTES_MAX = 1024;

export function replyToError(error: unknown): Reply {
  if (error instanceof JsonError) return error.reply;
  if (error instanceof HttpError) return textReply(error.status, error.message, error.headers);
  const { reason, message } = refusalOf(error);
  switch (reason.kind) {
    case 'no_type':
      return textReply(404, `Unknown bucket type: ${reason.type}`);
    case 'precommit_fail':
      return textReply(400, reason.faults.map(wordFault).join(''));
    case 'bad_query':
      return textReply(400, `Invalid query: ${printFault(reason.fault)}\n`);
    case 'bad_regex':
      return textReply(400, `Invalid term regular expression ${JSON.stringify(reason.regex)} : ${message}`);
    case 'regex_on_integer':
      return textReply(400, 'Can not use term regular expressions on integer queries');
    case 'n_val_violation':
      return textReply(400, `Specified w/dw/pw/node_confirms values invalid for bucket n value of ${reason.nVal}\n`);
    case 'zero_length':
    case 'invalid_index':
    case 'invalid':
      return textReply(400, `${message}\n`);
    case 'term_held':
      return textReply(409, `${message}\n`);
    case 'match_found':
    case 'modified':
    case 'notfound':
      return textReply(412, 'Precondition Failed\n');
    case 'too_large':
      return textReply(413, `${message}\n`);
    case 'unsupported':
      return textReply(501, `${message}\n`);
    case 'timeout':
      return textReply(503, 'request timed out\n');
    case 'unsatisfied':
      return textReply(503, `${reason.quorum.toUpperCase()}-value unsatisfied: ${reason.got}/${reason.wanted}\n`);
    case 'unavailable':
      return textReply(503, `${message}\n`);
    case 'insufficient_vnodes_available':
      return textReply(500, `Error:\n{error,insufficient_vnodes_available}\n${message}\n`);
    case 'failed':
      return textReply(500, `Error:\n${message}\n`);
  }
}

function wordFault(fault: IndexFault): string {
  const quote = (bytes: Uint8Array): string => `'${asBuffer(bytes).toString('utf8', 0, QUOTED_BYTES_MAX)}'`;
  return fault.kind === 'unknown_field_type'
    ? `Unknown field type for field: ${quote(fault.field)}.\n`
    : `Could not parse field ${quote(fault.field)}, value ${quote(fault.value)}.\n`;
}
