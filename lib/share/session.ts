import type { Socket } from 'node:net';
import type { BucketHandle } from '../api/bucket.js';
import type { BucketOptions } from '../api/bucket-types.js';
import { isRecord } from '../api/check.js';
import type { ClusterHandle } from '../api/cluster.js';
import type { PutManyItem, WriteOptions } from '../api/object-types.js';
import { standIn } from '../index/entries.js';
import type { Job } from '../jobs/types.js';
import { RingdexError, show } from '../util/errors.js';
import { Admission } from './admission.js';
import { Channel } from './channel.js';
import { annotate, toPlain, unpackArguments } from './cloning.js';
import { type Held, HeldJob, HeldStream } from './held.js';
import type { Call, FromOwner, Greeting, HandleSpec, JobSummary, ToOwner } from './messages.js';
import { BUCKET_METHODS, CLUSTER_METHODS, type Method } from './methods.js';
import { StandIns } from './replay.js';

/** A client that does not take its last answers within this time after a close loses them. */
const LINGER_MS = 2000;

/** The owner's end of one attachment. It calls the same handles as the owner's own code does, and never waits for the client. */
export class Session {
  readonly #channel: Channel<ToOwner, Greeting | FromOwner>;
  readonly #admission: Admission;
  /** For each call that is under way or has left something open: what ends it, and whether the client's going does. */
  readonly #calls = new Map<number, { readonly stopper: AbortController; isRead?: boolean; held?: Held }>();

  constructor(
    socket: Socket,
    private readonly cluster: ClusterHandle,
    greeting: Greeting,
  ) {
    this.#channel = new Channel(socket, (message) => this.#take(message));
    this.#channel.send(greeting);
    this.#admission = new Admission(socket);
    socket.on('close', () => {
      for (const id of this.#calls.keys()) this.#release(id);
    });
  }

  /** Call once the cluster has closed. The answers of the calls that it failed go out first. */
  end(): void {
    const { socket } = this.#channel;
    setImmediate(() => socket.end());
    setTimeout(() => socket.destroy(), LINGER_MS).unref();
  }

  #take(message: ToOwner): void {
    if ('release' in message) return this.#release(message.release);
    if ('abort' in message) {
      this.#calls.get(message.abort)?.stopper.abort();
      return this.#admission.start(message.abort);
    }
    const { id, target, method } = message;
    this.#calls.set(id, { stopper: new AbortController() });
    const kind = typeof target === 'number' ? undefined : methodOf(message)?.kind;
    this.#admission.add(id, { isHeavy: kind === 'read' || method === 'update', answer: () => this.#answer(message) });
  }

  #release(id: number): void {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    if (call?.isRead) call.stopper.abort();
    call?.held?.release?.();
  }

  async #answer(call: Call): Promise<void> {
    const { id } = call;
    const standIns = new StandIns(call.answers);
    try {
      this.#channel.send({ id, result: annotate(await this.#run(call, unpackArguments(call.args), standIns)) });
    } catch (error) {
      const { question } = standIns;
      this.#channel.send(question ? { id, question } : { id, error: toPlain(error) });
    }
    if (!this.#calls.get(id)?.held) this.#calls.delete(id);
  }

  async #run(call: Call, args: unknown[], standIns: StandIns): Promise<unknown> {
    const { id, target, method } = call;
    if (typeof target === 'number') {
      const opener = this.#calls.get(target)!;
      if (call.signal === 'aborted') opener.stopper.abort();
      return opener.held!.call(call, args, standIns);
    }
    const known = methodOf(call);
    if (!known) throw new RingdexError('UNSUPPORTED', `an attached cluster has no ${show(method)}`);
    const { kind, optionsAt } = known;
    const state = this.#calls.get(id)!;
    const subject = target ? this.#bucket(target, standIns) : this.cluster;
    const addOptions = (added: object): void => {
      const given = optionsAt === undefined ? null : args[optionsAt];
      if (given === undefined || isRecord(given)) args[optionsAt!] = { ...given, ...added };
    };
    const invoke = (): unknown => Reflect.apply(Reflect.get(subject, method) as () => unknown, subject, args);
    state.isRead = kind === 'read' || kind === 'stream';
    if (call.signal === 'aborted') state.stopper.abort();
    if (call.signal ?? state.isRead) addOptions({ signal: state.stopper.signal });
    if (call.callbacks?.includes('onProgress'))
      addOptions({ onProgress: (progress: unknown) => this.#report(id, progress) });
    if (call.hasChange) args[1] = standIns.of('change');
    if (kind === 'stream') {
      state.held = new HeldStream((onCaughtUp) => {
        if (call.callbacks?.includes('onCaughtUp')) addOptions({ onCaughtUp });
        return invoke() as AsyncGenerator<object, void>;
      });
      return undefined;
    }
    const result = await invoke();
    if (method === 'putMany') state.held = this.#batchOf(target!, args[1] as WriteOptions);
    if (kind !== 'job') return result;
    const job = result as Job;
    state.held = new HeldJob(job);
    return {
      id: job.id,
      kind: job.kind,
      type: job.type,
      bucket: job.bucket,
      progress: job.progress(),
    } satisfies JobSummary;
  }

  #bucket({ name, derivedBy, ...options }: HandleSpec, standIns: StandIns): BucketHandle {
    const indexes = derivedBy === undefined ? undefined : standIn(standIns.of('indexes'), derivedBy);
    return this.cluster.bucket(name, { ...options, indexes } as BucketOptions) as unknown as BucketHandle;
  }

  /** The client feeds a `putMany` its items one by one. They share their messages, unless each needs a stand-in of its own. */
  #batchOf(spec: HandleSpec, options: WriteOptions = {}): Held {
    const shared = this.#bucket(spec, new StandIns()).batchedPuts(options);
    return {
      call: async (_, [item], standIns): Promise<void> => {
        const start = spec.derivedBy === undefined ? shared : this.#bucket(spec, standIns).batchedPuts(options);
        await start(item as PutManyItem<unknown>).done;
      },
    };
  }

  /** A report that the client has no room for is left out, since a later one says more. */
  #report(id: number, progress: unknown): void {
    if (!this.#channel.socket.writableNeedDrain) this.#channel.send({ id, progress });
  }
}

function methodOf({ target, method }: Call): Method | undefined {
  const table: Readonly<Record<string, Method>> = target ? BUCKET_METHODS : CLUSTER_METHODS;
  return Object.hasOwn(table, method) ? table[method] : undefined;
}
