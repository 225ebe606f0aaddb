// The build replaces this file with a copy of memory-level that any bundler can take. See build/bundle.mjs.
export { MemoryLevel } from 'memory-level';
