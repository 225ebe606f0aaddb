import { RingdexError } from '../../util/errors.js';
import type { Call } from '../checker/validate.js';
import type { HistoryEntry, RecordedCall, RecordedEvent, RecordedFeed } from '../history.js';

export type Writable<Entry> = { -readonly [Name in keyof Entry]: Entry[Name] };

/** The error of a call that was still under way when its process was killed, or the run ended. */
const UNFINISHED = 'UNFINISHED';

export function codeOf(error: unknown): string {
  return error instanceof RingdexError ? error.code : 'ERROR';
}

/** Collects a history as it happens. */
export class HistoryRecorder {
  readonly entries: HistoryEntry[] = [];
  /** Which call returned each context and continuation. */
  readonly tokens = new Map<string, number>();
  /** Which change of which call each cursor came with. */
  readonly cursors = new Map<string, RecordedFeed['since']>();
  /** The live calls of `changes` that have been asked for a change, and have yet to give it. */
  readonly listeners = new Set<RecordedCall>();
  /** The call that began each job. */
  readonly jobs = new Map<number, Writable<RecordedCall>>();
  /** Raised when a scenario ends. Bucket handles from an earlier era make no more calls. */
  era = 0;
  /** Runs just before each call begins. */
  beforeCall: (() => void) | undefined;
  readonly #open = new Set<Writable<RecordedCall>>();
  readonly #outlivingProcess = new WeakSet<object>();
  readonly #openEvents = new Set<Writable<RecordedEvent>>();
  #lastMark = 0;

  constructor(readonly now: () => number) {}

  /** The next number in the order of events. */
  mark(): number {
    return ++this.#lastMark;
  }

  /** Records the start of a call. A call that `outlivesProcess` stays open through restarts. */
  begin<Entry extends Call>(fields: Omit<Entry, 'id' | 'start' | 'end'>, outlivesProcess = false): Writable<Entry> {
    this.beforeCall?.();
    const start = ++this.#lastMark;
    const call = { id: this.entries.length, start, end: start, startMs: this.now(), ...fields } as Writable<Entry>;
    this.entries.push(call as Entry);
    this.#open.add(call);
    if (outlivesProcess) this.#outlivingProcess.add(call);
    return call;
  }

  /** Records the end of a call, unless `cutOff` has already ended it as unfinished. */
  end<Entry extends Call>(call: Writable<Entry>, fields: Partial<Entry>): void {
    if (this.#open.delete(call)) Object.assign(call, fields, { end: ++this.#lastMark, endMs: this.now() });
  }

  /** Runs a call that has begun, and ends it with what `describe` makes of its result, or with its error's code. */
  async track<Entry extends Call, Result>(
    call: Writable<Entry>,
    run: () => Promise<Result>,
    describe: (result: Result) => Partial<Entry>,
  ): Promise<Result> {
    try {
      const result = await run();
      this.end(call, describe(result));
      return result;
    } catch (error) {
      this.end<Call>(call, { error: codeOf(error) });
      throw error;
    }
  }

  /** An event that `lasts` goes on until `endEvents` ends it. */
  event(fields: Omit<RecordedEvent, 'kind' | 'startMs' | 'endMs'>, lasts = false): Writable<RecordedEvent> {
    const event = { kind: 'event' as const, ...fields, startMs: this.now(), endMs: this.now() };
    this.entries.push(event);
    if (lasts) this.#openEvents.add(event);
    return event;
  }

  endEvents(matches: (event: RecordedEvent) => boolean): void {
    for (const event of this.#openEvents) {
      if (!matches(event)) continue;
      event.endMs = this.now();
      this.#openEvents.delete(event);
    }
  }

  /** Ends all that is under way. A write keeps the outcome that it began with, which is unknown. */
  cutOff(isFinal: boolean): void {
    this.listeners.clear();
    for (const call of this.#open)
      if (isFinal || !this.#outlivingProcess.has(call)) this.end(call as Writable<Call>, { error: UNFINISHED });
    this.endEvents(({ topic }) => topic !== 'phase');
  }
}
