import { isRecord } from '../api/check.js';
import { CallGate } from '../cluster/gate.js';
import type { Job, JobResult } from '../jobs/types.js';
import type { ObjectId } from '../object/address.js';
import { RingdexError, withOutcome } from '../util/errors.js';
import { Interrupter } from '../util/generators.js';
import { limits, TIMER_MS_MAX } from '../util/limits.js';
import { abortError, abortListeners, Shutdown, tellProgress } from '../util/signal.js';
import { checkClonable, fromPlain, packArguments } from './cloning.js';
import { GRACE_MS, type Link, type Outgoing } from './link.js';
import type { Answer, Call, JobReport, JobSummary, StreamBatch } from './messages.js';
import type { Method } from './methods.js';
import { answerTo, type Functions } from './replay.js';

/** A call, with its arguments as the caller gave them. */
export interface Invocation {
  readonly target: Call['target'];
  readonly name: string;
  readonly method: Method;
  readonly args: readonly unknown[];
  readonly functions?: Functions | undefined;
  /** What those functions are known to answer already. */
  readonly answers?: readonly Answer[] | undefined;
  /** Checks the arguments as the owner would. It is for those that cannot be sent, so that the error is the same. */
  readonly check?: (() => unknown) | undefined;
  /** For an item of a `putMany`, the options of the whole call. */
  readonly waiting?: Pick<Options, 'signal' | 'timeoutMs'> | undefined;
  /** The id of the object that it writes. */
  readonly key?: ObjectId | undefined;
}

interface Options {
  readonly signal?: AbortSignal | undefined;
  readonly timeoutMs?: number | undefined;
  readonly live?: boolean;
  readonly onProgress?: (progress: unknown) => unknown;
  readonly onCaughtUp?: (cursor: string) => unknown;
}

interface StreamHold {
  id?: number;
  isReturned: boolean;
}

const NO_ARGUMENTS = packArguments([], undefined);

/** Makes each kind of call over a link, so that it behaves as it does on the owner's own handles. */
export class RemoteCalls {
  readonly shutdown = new Shutdown();
  readonly #interrupter = new Interrupter();

  readonly gate = new CallGate(this.shutdown);
  /** For each key with a write that may take several tries, the end of its last write. */
  readonly #lines = new Map<ObjectId, Promise<unknown>>();

  constructor(
    readonly link: Link,
    private readonly timeoutMs: number,
  ) {}

  /** A get, a query or a write. `prepare` may throw. */
  call(prepare: () => Invocation, isWrite: boolean): Promise<{ id: number; result: unknown }> {
    return this.gate.run(() => {
      const invocation = prepare();
      const outgoing = outgoingOf(invocation);
      const { key, functions } = invocation;
      const ahead = key === undefined ? undefined : this.#lines.get(key);
      if (key === undefined || !(ahead ?? functions?.change ?? functions?.indexes))
        return this.#settle(outgoing, invocation);
      // The writes of a key take effect in the order in which they were made.
      const settle = (): ReturnType<RemoteCalls['call']> => this.#settle(outgoing, invocation);
      const result = ahead ? awaitTurn(ahead, outgoing).then(settle) : settle();
      const end: Promise<unknown> = Promise.allSettled([ahead, result]).then(
        () => this.#lines.get(key) === end && this.#lines.delete(key),
      );
      this.#lines.set(key, end);
      return result;
    }, isWrite);
  }

  stream(invocation: Invocation): AsyncGenerator<unknown, void> {
    const hold: StreamHold = { isReturned: false };
    return this.#interrupter.guard(this.#generate(invocation, hold), () => {
      hold.isReturned = true;
      if (hold.id !== undefined) this.link.release(hold.id);
    });
  }

  async *#generate(invocation: Invocation, hold: StreamHold): AsyncGenerator<unknown, void> {
    const { id } = await this.call(() => invocation, false);
    hold.id = id;
    const { signal, timeoutMs, live, onCaughtUp } = optionsOf(invocation);
    const next = {
      call: { target: id, method: 'next', args: NO_ARGUMENTS },
      isWrite: false,
      signal,
      timeoutMs: live ? undefined : timeoutMs,
    };
    try {
      for (let isDone = false; !isDone && !hold.isReturned; ) {
        const batch = ((await this.link.send(next)) as { result: StreamBatch }).result;
        for (const row of batch.rows) {
          this.shutdown.check();
          if (signal?.aborted) throw abortError(signal);
          if (typeof row === 'string') await onCaughtUp?.(row);
          else yield row;
        }
        ({ isDone } = batch);
      }
    } catch (error) {
      if (!hold.isReturned) throw error;
    } finally {
      this.link.release(id);
    }
  }

  /** Closing does not wait for a job, which goes on in the owner. */
  async job(prepare: () => Invocation): Promise<Job> {
    const invocation = await this.gate.write(prepare);
    const { id, result } = await this.#settle(await this.gate.write(() => outgoingOf(invocation)), invocation);
    const { progress: first, ...summary } = result as JobSummary;
    let progress = first;
    const ask = async (method: 'wait' | 'cancel'): Promise<JobReport> => {
      const report = (
        (await this.link.send({ call: { target: id, method, args: NO_ARGUMENTS }, isWrite: true })) as {
          result: JobReport;
        }
      ).result;
      ({ progress } = report);
      return report;
    };
    const follow = async (): Promise<JobResult> => {
      for (;;) {
        const report = await ask('wait');
        if (report.error ?? report.result) this.link.release(id);
        if (report.error) throw fromPlain(report.error);
        if (report.result) return report.result;
      }
    };
    const done = follow();
    const ended = done.then(
      () => {},
      () => {},
    );
    if (progress.state !== 'running') await ended;
    const cancel = async (): Promise<void> => {
      if (progress.state === 'running') await ask('cancel').then(() => ended);
    };
    return { ...summary, done, cancel, progress: () => progress };
  }

  /** Waits for the calls under way, but no longer than they would take if the owner had not stalled. */
  async close(): Promise<void> {
    this.shutdown.begin();
    const end = (): void => this.link.end('the cluster is closed');
    const timer = setTimeout(end, Math.min(this.timeoutMs + GRACE_MS, TIMER_MS_MAX));
    await this.gate.drain();
    clearTimeout(timer);
    end();
  }

  /** Sends a call until the owner has no more questions. */
  async #settle(outgoing: Outgoing, invocation: Invocation): Promise<{ id: number; result: unknown }> {
    const timeoutMs = outgoing.timeoutMs ?? this.timeoutMs;
    let [answers, dueAt] = [invocation.answers ?? [], Infinity];
    for (;;) {
      const outcome = await this.link.send({ ...outgoing, call: { ...outgoing.call, answers } });
      if ('result' in outcome) return outcome;
      if (answers.length > 0) dueAt = Math.min(dueAt, performance.now() + timeoutMs);
      // An update begins with its change, so the answers from before that are about a value that has gone.
      answers = outcome.question.of === 'change' ? [] : answers.slice(-limits.siblingsMax);
      if (performance.now() > dueAt)
        throw new RingdexError(
          'TIMEOUT',
          `the key kept changing for ${timeoutMs} ms while this process ran its function: use operators, through a handle without indexes`,
        );
      answers = [...answers, answerTo(outcome.question, invocation.functions!)];
    }
  }
}

/** Waits for the earlier writes of a key, for as long as the call's signal and timeout allow. */
function awaitTurn(ahead: Promise<unknown>, { signal, timeoutMs }: Outgoing): Promise<unknown> {
  let [timer, onAbort]: [NodeJS.Timeout | undefined, () => void] = [undefined, (): void => {}];
  return new Promise((resolve, reject) => {
    const fail = (error: RingdexError): void => reject(withOutcome(error, false));
    const onTimeout = (): void =>
      fail(new RingdexError('TIMEOUT', `an earlier write of the key took over ${timeoutMs} ms`));
    onAbort = (): void => fail(abortError(signal));
    if (timeoutMs !== undefined) timer = setTimeout(onTimeout, Math.min(timeoutMs, TIMER_MS_MAX));
    if (signal?.aborted) onAbort();
    else if (signal) abortListeners(signal).add(onAbort);
    void ahead.then(resolve);
  }).finally(() => {
    clearTimeout(timer);
    if (signal) abortListeners(signal).delete(onAbort);
  });
}

function optionsOf({ args, method }: Invocation): Options {
  const given = args[method.optionsAt ?? -1];
  return isRecord(given) ? given : {};
}

/** Keeps back the options that cannot be cloned. One that is malformed goes along, for the owner to refuse. */
function outgoingOf(invocation: Invocation): Outgoing {
  const { target, name, method, functions } = invocation;
  checkClonable(invocation.args);
  const options = optionsOf(invocation);
  const callbacks = (['onProgress', 'onCaughtUp'] as const).filter(
    (one) => typeof options[one] === 'function' && (one === 'onProgress' || name === 'changes'),
  );
  const { signal, timeoutMs } = invocation.waiting ?? options;
  const given = signal instanceof AbortSignal ? signal : undefined;
  const kept = Object.entries(options).filter(
    ([one]) => !(callbacks as string[]).includes(one) && !(given && one === 'signal'),
  );
  const args = invocation.args.map((arg) =>
    arg === options ? Object.fromEntries(kept) : arg === functions?.change ? undefined : arg,
  );
  // An `onProgress` that throws ends its call, as a signal does.
  const stopper = callbacks.includes('onProgress') ? new AbortController() : undefined;
  return {
    call: {
      target,
      method: name,
      args: packArguments(args, options, invocation.check),
      callbacks,
      hasChange: functions?.change !== undefined,
    },
    isWrite: method.kind === 'write' || method.kind === 'job',
    signal: stopper ? AbortSignal.any([stopper.signal, ...(given ? [given] : [])]) : given,
    // The timeout of `getMany` is for each object.
    timeoutMs: typeof timeoutMs === 'number' && name !== 'getMany' ? timeoutMs : undefined,
    onProgress: (progress) => tellProgress(options.onProgress, progress, (error) => stopper!.abort(error)),
  };
}
