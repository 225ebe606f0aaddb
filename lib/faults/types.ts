/// <reference lib="esnext.disposable" preserve="true" />

/** A fault that is in force until it is healed or disposed of. */
export interface Fault extends Disposable {
  /** How many messages, operations or records it has affected. 0 means that it has tested nothing. */
  readonly hits: number;
  heal(): void;
}

export interface HoldFault extends Fault {
  /** Resolves once a message is being held, or the fault is healed. */
  reached(): Promise<void>;
  /** Waits for a message, delivers it, and resolves once it has been dealt with. After healing it does nothing. */
  step(): Promise<void>;
}

/** Limits which of its matches a rule acts on. */
export interface FaultBounds {
  /** From 0 to 1. The default is 1. */
  readonly probability?: number | undefined;
  /** Let this many pass first. Retries count. */
  readonly after?: number | undefined;
  /** Stop after this many hits. */
  readonly times?: number | undefined;
}

/** `'put'` includes deletes, and `'handoff'` catch-up. A `'ping'` checks a link on which a message went unanswered. */
export type FaultKind = 'put' | 'get' | 'scan' | 'handoff' | 'repair' | 'ping';

/** A bucket's handle, or the name of a bucket of the default type. */
export type BucketRef = string | { readonly name: string; readonly type: string };

/** Narrows a rule to one bucket, or to one key of it. */
export interface ObjectRule extends FaultBounds {
  readonly bucket?: BucketRef | undefined;
  readonly key?: string | Uint8Array | undefined;
}

export interface WriteRule extends ObjectRule {
  /** Whether the write is stored all the same. The default is true. */
  readonly applied?: boolean | undefined;
}

/** A field that is left out matches everything. `from` and `to` are the request's, in either phase. */
export interface MessageRule extends ObjectRule {
  readonly from?: string | undefined;
  readonly to?: string | undefined;
  readonly vnode?: number | undefined;
  readonly kind?: FaultKind | undefined;
  /** The default is `'request'`. */
  readonly phase?: 'request' | 'reply' | undefined;
}

export interface DiskRule extends FaultBounds {
  /** `'EIO'` fails reads and writes. The others fail writes. */
  readonly error: 'ENOSPC' | 'EDQUOT' | 'EROFS' | 'EACCES' | 'EIO';
}

export interface CrashOptions {
  /** The default is `'nothing'`. */
  readonly lose?: 'nothing' | 'unsynced' | 'disk' | undefined;
}

export interface CorruptOptions {
  readonly node: string;
  readonly part: 'object' | 'entries';
  /** Remove the part, which no checksum can show, rather than garble it. Only anti-entropy finds that. */
  readonly silent?: boolean | undefined;
}
