// package.json pins the last version that loads on Node 20, and that one ships no types.
declare module 'fs-native-extensions' {
  /** Returns false if another descriptor holds the lock. */
  export function tryLock(fd: number): boolean;
  export function unlock(fd: number): void;
}
