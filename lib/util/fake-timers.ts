/** Whether a test has replaced this function with a fake. The fakes of jest, vitest and sinon have this property. */
export function isFake(timerFunction: object): boolean {
  return 'clock' in timerFunction;
}

/** `queueMicrotask`, which runs the task even while jest's fake timers hold back those of the global function. */
export function queueTask(task: () => void): void {
  if (isFake(queueMicrotask)) void Promise.resolve().then(task);
  else queueMicrotask(task);
}
