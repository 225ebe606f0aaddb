import { asBuffer } from '../../util/bytes.js';
import { messageOf } from '../../util/errors.js';
import { jsonReply, type Reply, type Request } from './exchange.js';
import { mediaTypeOf } from './media.js';
import { JSON_BYTES_MAX } from './props.js';

/** Answers a call under /ringdex/control. `path` is what follows that, and `body` is undefined if there was none. */
export type ControlRoutes = (
  method: string,
  path: string[],
  body: unknown,
) => Promise<{ status: number; body: unknown }>;

export async function answerControl(request: Request, control: ControlRoutes | undefined): Promise<Reply> {
  const { method, names, headers } = request;
  if (!control) return refusal(404, 'UNSUPPORTED', 'ring and fault control is off: start the server with --control');
  const text = (await request.body(JSON_BYTES_MAX)).toString();
  // A page can post a form to any address without asking first, but not JSON.
  if ((method === 'POST' || text !== '') && mediaTypeOf(headers['content-type']) !== 'application/json') {
    return refusal(415, 'INVALID_ARGUMENT', 'a control call needs Content-Type: application/json');
  }
  let given: unknown;
  try {
    given = text === '' ? undefined : JSON.parse(text);
  } catch (error) {
    return refusal(400, 'INVALID_ARGUMENT', `the body is not JSON: ${messageOf(error)}`);
  }
  const path = names.map((name) => asBuffer(name).toString());
  const { status, body } = await control(method, path, given);
  return jsonReply(body, status);
}

function refusal(status: number, code: string, message: string): Reply {
  return jsonReply({ error: { code, message } }, status);
}
