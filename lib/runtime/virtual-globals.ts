// Puts an application's timers, clocks and `Math.random` on virtual time. The globals are replaced for the whole
// process, but each replacement calls the real one unless its caller descends from a simulated application.
import { AsyncLocalStorage } from 'node:async_hooks';
import nodeCrypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers';
import promises from 'node:timers/promises';
import { promisify } from 'node:util';
import type { VirtualClock } from './virtual-clock.js';
import type { VirtualTimers } from './virtual-timers.js';

/** What one simulated application gets in place of the real world. */
export interface Surroundings {
  readonly clock: VirtualClock;
  readonly timers: VirtualTimers;
  readonly random: () => number;
  /** Takes a rejection that nothing in the application handled. */
  readonly onUnhandled: (error: unknown) => void;
}

type AnyFunction = (...given: never[]) => unknown;
/** Makes the replacement of a global, given the real one. */
type Replacer = (real: AnyFunction) => AnyFunction;
type Replacement = readonly [owner: object, name: string, replace: Replacer];

const context = new AsyncLocalStorage<Surroundings>();
const running = new Set<Surroundings>();
let holders = 0;
let restore: (() => void) | undefined;

/** Keeps the globals replaced while `work` runs. A module that it loads may save one, and gets the replacement. */
export async function withGlobalsReplaced<Result>(work: () => Promise<Result>): Promise<Result> {
  if (holders++ === 0) restore = install();
  try {
    return await work();
  } finally {
    if (--holders === 0) restore!();
  }
}

/** Runs `work`, and all that it starts, in these surroundings. Several may run at once. */
export function withVirtualGlobals<Result>(surroundings: Surroundings, work: () => Promise<Result>): Promise<Result> {
  return withGlobalsReplaced(async () => {
    running.add(surroundings);
    try {
      return await context.run(surroundings, work);
    } finally {
      // Node tells of unhandled rejections only once the real event loop has a turn.
      await promises.setImmediate();
      running.delete(surroundings);
    }
  });
}

function onUnhandledRejection(error: unknown): void {
  const surroundings = current();
  if (surroundings) surroundings.onUnhandled(error);
  // Any listener turns off Node's default, which is to end the process.
  else if (process.listenerCount('unhandledRejection') === 1) throw error;
}

function current(): Surroundings | undefined {
  const surroundings = context.getStore();
  return surroundings && running.has(surroundings) ? surroundings : undefined;
}

/** Replaces a function with one that, in a simulated application, calls what `virtual` gives. */
function divert(virtual: (surroundings: Surroundings) => AnyFunction): Replacer {
  return (real) =>
    new Proxy(real, {
      apply(_, self, given): unknown {
        const surroundings = current();
        return Reflect.apply(surroundings ? virtual(surroundings) : real, self, given);
      },
    });
}

/** `util.promisify` looks for its answer on the function, where Node keeps the real timer's. */
function divertTimer(name: 'setTimeout' | 'setInterval' | 'setImmediate'): Replacer {
  return (real) => {
    const diverted = divert(({ timers: own }) => own[name].bind(own))(real);
    const get = (_: unknown, field: string | symbol): unknown =>
      field === promisify.custom && name !== 'setInterval' ? promises[name] : Reflect.get(real, field);
    return new Proxy<AnyFunction>(diverted, { get });
  };
}

const divertClear: Replacer = (real) =>
  new Proxy(real, {
    apply(_, self, given): void {
      if (!current()?.timers.clear(given[0])) Reflect.apply(real, self, given);
    },
  });

/** A proxy shares the real `Date`'s prototype, so that `instanceof` holds for dates that were made on either side. */
const divertDate: Replacer = (real) =>
  new Proxy(real, {
    apply: () => new Date().toString(),
    construct(_, given, newTarget): object {
      const surroundings = given.length === 0 ? current() : undefined;
      return Reflect.construct(real, surroundings ? [surroundings.clock.now()] : given, newTarget) as object;
    },
  });

function uuidFrom(random: () => number): string {
  const digit = (mark: string): string => Math.floor(mark === 'x' ? 16 * random() : 8 + 4 * random()).toString(16);
  return 'xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx'.replaceAll(/[xy]/g, digit);
}

function replacements(): Replacement[] {
  return [
    ...[globalThis, timers].flatMap((owner) =>
      (['Timeout', 'Interval', 'Immediate'] as const).flatMap((kind): Replacement[] => [
        [owner, `set${kind}`, divertTimer(`set${kind}`)],
        [owner, `clear${kind}`, divertClear],
      ]),
    ),
    [promises, 'setTimeout', divert(({ timers: own }) => own.delay.bind(own))],
    [promises, 'setInterval', divert(({ timers: own }) => own.ticks.bind(own))],
    [promises, 'setImmediate', divert(({ timers: own }) => own.sleep.bind(own, 0))],
    [
      promises.scheduler,
      'wait',
      divert(
        ({ timers: own }) =>
          (ms, options) =>
            own.delay(ms, undefined, options),
      ),
    ],
    [
      promises.scheduler,
      'yield',
      divert(
        ({ timers: own }) =>
          () =>
            own.sleep(0),
      ),
    ],
    [AbortSignal, 'timeout', divert(({ timers: own }) => own.timeoutSignal.bind(own))],
    [
      Date,
      'now',
      divert(
        ({ clock }) =>
          () =>
            clock.now(),
      ),
    ],
    [globalThis, 'Date', divertDate],
    [Date.prototype, 'constructor', () => Date],
    [
      performance,
      'now',
      divert(
        ({ clock }) =>
          () =>
            clock.elapsed(),
      ),
    ],
    [Math, 'random', divert(({ random }) => random)],
    ...[nodeCrypto, crypto].map(
      (owner): Replacement => [
        owner,
        'randomUUID',
        divert(
          ({ random }) =>
            () =>
              uuidFrom(random),
        ),
      ],
    ),
  ];
}

/** Replaces the globals, and returns what puts them back. */
function install(): () => void {
  const undos = replacements().map(([owner, name, replace]) => {
    const [real, isOwn] = [Reflect.get(owner, name) as AnyFunction, Object.hasOwn(owner, name)];
    const replacement = replace(real);
    Reflect.set(owner, name, replacement);
    return (): void => {
      // A mock that was put in meanwhile stays.
      if (Reflect.get(owner, name) !== replacement) return;
      if (isOwn) Reflect.set(owner, name, real);
      else Reflect.deleteProperty(owner, name);
    };
  });
  syncBuiltinESMExports();
  process.on('unhandledRejection', onUnhandledRejection);
  return () => {
    process.off('unhandledRejection', onUnhandledRejection);
    // Following asynchronous calls slows every promise in the process.
    context.disable();

    for (const undo of undos) undo();
    syncBuiltinESMExports();
  };
}
