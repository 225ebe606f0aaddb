// The status and code that the routes for queries and changes give to each failure.
import { type ErrorCode, messageOf, RingdexError } from '../../util/errors.js';
import { Refusal } from '../service/refusal.js';
import { HttpError, JsonError } from './exchange.js';

/** Any other code means that the cluster could not answer now, which is 503. */
const STATUSES: Partial<Record<ErrorCode, number>> = {
  INVALID_ARGUMENT: 400,
  INVALID_INDEX: 400,
  INVALID_CONTINUATION: 400,
  LIMIT_EXCEEDED: 400,
  ENCODING: 400,
  CORRUPT: 500,
  UNSUPPORTED: 501,
};

export function toJsonError(error: unknown): JsonError {
  const message = messageOf(error).trimEnd();
  if (error instanceof RingdexError) {
    const { code, partitions } = error;
    return new JsonError(STATUSES[code] ?? 503, { code, message, partitions });
  }
  if (error instanceof HttpError)
    return new JsonError(error.status, { code: 'LIMIT_EXCEEDED', message }, error.headers);
  switch (error instanceof Refusal ? error.reason.kind : undefined) {
    case 'no_type':
      return new JsonError(404, { code: 'NOT_FOUND', message });
    case 'zero_length':
    case 'invalid':
      return new JsonError(400, { code: 'INVALID_ARGUMENT', message });
    case 'too_large':
      return new JsonError(400, { code: 'LIMIT_EXCEEDED', message });
    case 'unavailable':
      return new JsonError(503, { code: 'CLOSED', message });
    default:
      return new JsonError(500, { code: 'INTERNAL', message });
  }
}
