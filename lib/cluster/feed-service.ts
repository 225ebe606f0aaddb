import { type FeedChange, FeedReader, type FeedReaderDeps, type FeedRequest } from '../feed/reader.js';
import type { Requests, RequestSettings } from '../rpc/request.js';
import { ignoreFailure } from '../util/errors.js';
import { Interrupter } from '../util/generators.js';
import type { CallGate } from './gate.js';
import type { Caller } from './object-service.js';

/** A client's call of `changes`, once it has been checked. */
export interface CheckedFeed<Out> extends Pick<FeedRequest, 'since' | 'isLive' | 'wantsObjects'> {
  readonly settings: RequestSettings;
  readonly limit: number;
  readonly onCaughtUp: ((cursor: string) => unknown) | undefined;
  present(change: FeedChange): Out;
}

/** Serves clients' change feeds. */
export class FeedService {
  readonly #interrupter = new Interrupter();

  constructor(
    private readonly deps: FeedReaderDeps,
    private readonly requests: Requests,
    private readonly gate: CallGate,
  ) {}

  /** Nothing happens until the first change is asked for. Only then does `check` run. */
  changes<Out>(caller: Caller, check: () => CheckedFeed<Out>): AsyncGenerator<Out, void> {
    const hold: Hold = { returned: new AbortController() };
    return this.#interrupter.guard(this.#generate(caller, check, hold), () => {
      // The default reason would hold the caller's stack, and all that it refers to.
      hold.returned.abort('returned');
      hold.reader?.release();
    });
  }

  async *#generate<Out>({ id, quota }: Caller, check: () => CheckedFeed<Out>, hold: Hold): AsyncGenerator<Out, void> {
    const { shutdown } = this.deps;
    shutdown.check();
    const feed = check();
    const { signal: given } = feed.settings;
    const signal = given ? AbortSignal.any([hold.returned.signal, given]) : hold.returned.signal;
    const request = this.requests.beginForClient({ ...feed.settings, signal });
    const isPatient = feed.isLive && feed.settings.timeoutMs === undefined;
    quota?.admit('reads');
    const batches = (hold.reader = new FeedReader(this.deps, request, {
      ...feed,
      bucket: id,
      quota,
      isPatient,
    })).batches();
    try {
      for (let left = feed.limit; ; ) {
        // The time that the consumer takes does not count against the timeout.
        request.renew();
        const { done, value: batch } = await this.gate.run(() => batches.next());
        if (done) return;
        if (batch === 'caught up') await feed.onCaughtUp?.(hold.reader.cursor);
        for (const change of batch === 'caught up' ? [] : batch) {
          shutdown.check();
          request.checkAborted();
          yield feed.present(change);
          if (--left === 0) return;
        }
      }
    } catch (error) {
      if (!hold.returned.signal.aborted) throw error;
      ignoreFailure(error);
    } finally {
      hold.reader.release();
      hold.reader = undefined;
    }
  }
}

interface Hold {
  readonly returned: AbortController;
  reader?: FeedReader | undefined;
}
