import { RingdexError } from 'ringdex';
import { expect } from 'vitest';

/** The RingdexError that a promise rejects with. Taking a promise means that a synchronous throw fails the test. */
export async function failure(promise, code, message?) {
  const error = await promise.then(
    () => expect.unreachable(`expected ${code}, but the call succeeded`),
    (reason) => reason,
  );
  if (!(error instanceof RingdexError)) throw error;
  expect(error.code, error.message).toBe(code);
  if (message !== undefined) expect(error.message).toMatch(message);
  return error;
}
