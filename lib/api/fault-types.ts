import type { CorruptOptions, CrashOptions, DiskRule, Fault, HoldFault, MessageRule } from '../faults/types.js';
import type { Key } from './object-types.js';

/** Faults act between the nodes, on their files and on time. They never cut off the control plane. */
export interface Faults {
  drop(rule?: MessageRule): Fault;
  delay(rule: MessageRule & { readonly ms: number }): Fault;
  /** Delivers twice: the second time at once, or after `ms`. */
  duplicate(rule?: MessageRule & { readonly ms?: number | undefined }): Fault;
  /** Keeps messages until they are stepped. Healing delivers the rest. */
  hold(rule?: MessageRule): HoldFault;
  /** Drops what travels between groups; with `oneWay`, only from an earlier group to a later one. Other nodes reach all. */
  partition(groups: readonly (readonly string[])[], options?: { readonly oneWay?: boolean | undefined }): Fault;
  /** Holds all of a node's messages, as if its process were suspended. */
  pause(node: string): Fault;
  /** Moves a node's clock. */
  skew(node: string, ms: number): Fault;
  /** Moves the control plane's wall clock. Healing moves it back. */
  jumpClock(ms: number): Fault;
  /** Blocks the whole process, the caller included, and returns after `ms`. */
  stall(ms: number): Fault;
  disk(node: string, rule: DiskRule): Fault;
  /** Fails writes of the control file. */
  controlFile(rule: DiskRule): Fault;
  /** Kills a node without telling anyone. Only `cluster.start` brings it back. */
  crash(node: string, options?: CrashOptions): Promise<Fault>;
  /** Damages what one node holds of a key. Only a repair or a rebuild undoes that. */
  corrupt(bucket: { readonly name: string; readonly type: string }, key: Key, options: CorruptOptions): Promise<Fault>;
  healAll(): void;
}
