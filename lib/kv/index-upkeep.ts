import type { Entry } from '../index/entries.js';
import type { IndexState } from '../metadata/format.js';
import type { Address, ObjectId } from '../object/address.js';
import type { MaybeObject } from '../object/record.js';
import type { RequestContext } from '../rpc/request.js';
import type { Durability } from './quorum.js';

/** One object's change, as the indexes that need writes of their own see it. */
export interface IndexedChange {
  readonly address: Address;
  readonly basis: { readonly live: MaybeObject; readonly isExact: boolean; readonly isInDoubt: boolean };
  readonly next: MaybeObject;
  readonly indexes: readonly IndexState[];
  readonly durability: Durability;
  /** Says which unique terms to reserve. The default is all that the object is not known to hold already. */
  readonly reserves?: ((entry: Entry) => boolean) | undefined;
  /** Whether a new version has been stored. A write may succeed without one. */
  wasStored(): boolean;
}

/** How each key that a transaction has read or written will be once it commits. */
export type Outlook = (id: ObjectId) => { readonly object: MaybeObject } | undefined;

/** Keeps up the indexes that need writes of their own, before and after the objects'. `indexing` provides it. */
export interface IndexUpkeep {
  /** Calls `store` between those writes. Both resolve to false if nothing was stored, and the caller must try again. */
  around(
    request: RequestContext,
    changes: readonly IndexedChange[],
    store: () => Promise<boolean>,
    outlook?: Outlook,
  ): Promise<boolean>;
}

/** Call before trying again. It throws if the request may not. */
export function checkMayRetry(request: RequestContext): void {
  request.checkAborted();
  if (request.leftMs <= 0)
    throw request.timeout('a unique term stayed in doubt, or the indexes kept changing: the write did not finish');
}
