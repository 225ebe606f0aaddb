// Ring and fault control as JSON, for tests in other languages. The cluster's own calls check the arguments.
import { isRecord } from '../../api/check.js';
import type { Cluster, CorruptOptions, DiskRule, Fault, Faults, HoldFault } from '../../ringdex.js';
import { asBuffer } from '../../util/bytes.js';
import { type ErrorCode, invalidArgument, messageOf, RingdexError, show } from '../../util/errors.js';
import { Mutex } from '../../util/mutex.js';
import { JSON_BYTES_MAX, jsonReply, mediaTypeOf, type Reply, type Request } from './exchange.js';

/** Answers a call under /ringdex/control. `path` is what follows that, and `body` is undefined if there was none. */
export type ControlRoutes = (method: string, path: string[], body: unknown) => Promise<ControlReply>;

export async function answerControl(request: Request, control: ControlRoutes | undefined): Promise<Reply> {
  const { status, body } = await callControl(request, control);
  return jsonReply(body, status);
}

async function callControl(request: Request, control: ControlRoutes | undefined): Promise<ControlReply> {
  const { method, names, headers } = request;
  if (!control) return refusal(404, 'UNSUPPORTED', 'ring and fault control is off: start the server with --control');
  const text = (await request.body(JSON_BYTES_MAX)).toString();
  // A web page can post a form to any address without a CORS preflight, but it cannot post JSON.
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
  return control(method, path, given);
}

type Fields = Readonly<Record<string, unknown>>;
type Methods = Readonly<Record<string, (fields: Fields) => unknown>>;

export interface ControlReply {
  readonly status: number;
  readonly body: unknown;
}

interface InjectedFault {
  readonly id: number;
  readonly given: Fields;
  readonly fault: Fault | HoldFault;
}

const HOLD_WAIT_MS = 5000;

const STATUSES: Partial<Record<ErrorCode, number>> = { INVALID_ARGUMENT: 400, LIMIT_EXCEEDED: 400 };

const RING_CALLS: Readonly<Record<string, (cluster: Cluster, fields: Fields, signal: AbortSignal) => unknown>> = {
  stop: (cluster, { node, ...rest }) => withNoOtherFields(rest, () => cluster.stop(node as string)),
  start: (cluster, { node, ...rest }) => withNoOtherFields(rest, () => cluster.start(node as string)),
  join: (cluster, { node, ...options }) => cluster.join(node as string, options),
  leave: (cluster, { node, ...options }) => cluster.leave(node as string, options),
  replace: (cluster, { old, node, ...options }) => cluster.replace(old as string, node as string, options),
  remove: (cluster, { node, ...options }) => cluster.remove(node as string, options),
  settle: (cluster, { timeoutMs, ...rest }, signal) =>
    withNoOtherFields(rest, () => cluster.settle({ timeoutMs: timeoutMs as number, signal })),
  repair: (cluster, { timeoutMs, ...rest }, signal) =>
    withNoOtherFields(rest, () => cluster.repair({ timeoutMs: timeoutMs as number, signal })),
};

const FAULT_CALLS: Readonly<Record<string, (faults: Faults, fields: Fields) => Fault | Promise<Fault>>> = {
  failWrite: (faults, rule) => faults.failWrite(rule),
  drop: (faults, rule) => faults.drop(rule),
  delay: (faults, rule) => faults.delay(rule as { ms: number }),
  duplicate: (faults, rule) => faults.duplicate(rule),
  hold: (faults, rule) => faults.hold(rule),
  partition: (faults, { groups, ...options }) => faults.partition(groups as string[][], options),
  pause: (faults, { node, ...rest }) => withNoOtherFields(rest, () => faults.pause(node as string)),
  skew: (faults, { node, ms, ...rest }) => withNoOtherFields(rest, () => faults.skew(node as string, ms as number)),
  disk: (faults, { node, ...rule }) => faults.disk(node as string, rule as unknown as DiskRule),
  crash: (faults, { node, ...options }) => faults.crash(node as string, options),
  corrupt: (faults, { bucket, type = 'default', key, ...options }) =>
    faults.corrupt(
      { name: bucket as string, type: type as string },
      key as string,
      options as unknown as CorruptOptions,
    ),
};

/** Answers the routes under /ringdex/control, and keeps the faults that they make until they are healed. */
export class ControlApi {
  readonly #rules = new Map<string, InjectedFault>();
  readonly #resets = new Mutex();
  #closing = new AbortController();
  #lastId = 0;

  /** `renew` puts a new cluster in the place of the one that is served, and returns it. */
  constructor(
    private cluster: Cluster,
    private readonly renew: (() => Promise<Cluster>) | undefined,
  ) {}

  async answer(method: string, path: readonly string[], body: unknown): Promise<ControlReply> {
    const methods = this.#route(path);
    if (methods === undefined)
      return refusal(404, 'NOT_FOUND', `there is no route or fault at ${show(path.join('/'))}`);
    const handle = own(methods, method);
    if (handle === undefined) {
      return refusal(405, 'METHOD_NOT_ALLOWED', `this route takes ${Object.keys(methods).join(', ')}, not ${method}`);
    }
    try {
      return { status: 200, body: (await handle(fieldsOf(body))) ?? {} };
    } catch (error) {
      if (!(error instanceof RingdexError)) throw error;
      return refusal(STATUSES[error.code] ?? 503, error.code, error.message);
    }
  }

  /** Aborts any `settle` or `repair`, and heals the faults made here, since nothing else has a handle on them. */
  close(): void {
    this.#closing.abort();
    for (const rule of this.#rules.values()) this.#heal(rule);
  }

  #route([name = '', ...rest]: readonly string[]): Methods | undefined {
    const cluster = this.cluster;
    if (name === 'faults') return this.#faultRoute(rest);
    if (rest.length > 0) return undefined;
    if (name === 'status') return { GET: () => ({ ...cluster.status(), ring: cluster.ring }) };
    if (name === 'inspect') return { POST: (fields) => inspect(cluster, fields) };
    if (name === 'reset')
      return { POST: (fields) => withNoOtherFields(fields, () => this.#resets.run(() => this.#reset())) };
    const call = own(RING_CALLS, name);
    return call && { POST: (fields) => call(cluster, fields, this.#closing.signal) };
  }

  async #reset(): Promise<void> {
    if (!this.renew) throw invalidArgument('only a server with --memory, or with the option reset, can be reset');
    this.close();
    this.#closing = new AbortController();
    this.cluster = await this.renew();
  }

  #faultRoute([id, action, ...rest]: readonly string[]): Methods | undefined {
    if (id === undefined) {
      return {
        GET: () => ({ faults: Array.from(this.#rules.values(), describe) }),
        POST: (fields) => this.#inject(fields),
        DELETE: (fields) =>
          withNoOtherFields(fields, () => ({ faults: [...this.#rules.values()].map((rule) => this.#heal(rule)) })),
      };
    }
    const rule = this.#rules.get(id);
    if (rule === undefined || rest.length > 0) return undefined;
    if (action === undefined) return { GET: () => describe(rule), DELETE: () => this.#heal(rule) };
    if (action !== 'reached' && action !== 'step') return undefined;
    return { POST: ({ timeoutMs, ...others }) => withNoOtherFields(others, () => advance(rule, action, timeoutMs)) };
  }

  async #inject(given: Fields): Promise<Fields> {
    const { fault: name, ...fields } = given;
    const make = typeof name === 'string' ? own(FAULT_CALLS, name) : undefined;
    if (make === undefined) {
      throw invalidArgument(`fault must be one of ${Object.keys(FAULT_CALLS).join(', ')}, not ${show(name)}`);
    }
    const fault = await make(this.cluster.faults, fields);
    const rule = { id: ++this.#lastId, given, fault };
    this.#rules.set(String(rule.id), rule);
    return describe(rule);
  }

  #heal(rule: InjectedFault): Fields {
    rule.fault.heal();
    this.#rules.delete(String(rule.id));
    return describe(rule);
  }
}

/** What each replica holds of a key. A value may be any bytes, so it is given in base64, and an integer term as text. */
function inspect(cluster: Cluster, { bucket, type, key, ...rest }: Fields): Promise<Fields> {
  return withNoOtherFields(rest, async () => {
    const handle = cluster.bucket(bucket as string, {
      type: type as string | undefined,
      encoding: 'buffer',
    });
    const copies = (await handle.inspect(key as string)).map(({ siblings, entries, ...place }) => ({
      ...place,
      siblings: siblings.map(({ value, contentType }) => ({ base64: asBuffer(value).toString('base64'), contentType })),
      entries: entries.map(({ index, term }) => ({ index, term: typeof term === 'object' ? term : String(term) })),
    }));
    return { copies };
  });
}

/** Waits for a held message before it steps, so that a step which times out cannot release a later message. */
async function advance(
  rule: InjectedFault,
  action: 'reached' | 'step',
  timeoutMs: unknown = HOLD_WAIT_MS,
): Promise<Fields> {
  const { id, given, fault } = rule;
  if (given.fault !== 'hold')
    throw invalidArgument(`fault ${id} is a ${String(given.fault)}, and only a hold has steps`);
  if (typeof timeoutMs !== 'number' || timeoutMs <= 0 || timeoutMs >= 2 ** 31) {
    throw invalidArgument(`timeoutMs must be a positive number of milliseconds, below 2^31, not ${show(timeoutMs)}`);
  }
  const hold = fault as HoldFault;
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise<never>((_, reject) => {
    const message = `fault ${id} held no message within ${timeoutMs} ms`;
    timer = setTimeout(() => reject(new RingdexError('TIMEOUT', message)), timeoutMs);
  });
  await Promise.race([hold.reached(), deadline]).finally(() => clearTimeout(timer));
  if (action === 'step') await hold.step();
  return describe(rule);
}

function describe({ id, given, fault }: InjectedFault): Fields {
  return { id, ...given, hits: fault.hits };
}

function refusal(status: number, code: string, message: string): ControlReply {
  return { status, body: { error: { code, message } } };
}

function fieldsOf(body: unknown): Fields {
  if (body === undefined || body === null) return {};
  if (isRecord(body)) return body;
  throw invalidArgument(`the body must be a JSON object, not ${show(body)}`);
}

/** Refuses extra fields for a call without options, which would otherwise ignore one such as `dryRun`. */
function withNoOtherFields<Result>(leftOver: Fields, call: () => Result): Result {
  const [name] = Object.keys(leftOver);
  if (name !== undefined) throw invalidArgument(`this call has no field ${show(name)}`);
  return call();
}

function own<Value>(table: Readonly<Record<string, Value>>, name: string): Value | undefined {
  return Object.hasOwn(table, name) ? table[name] : undefined;
}
