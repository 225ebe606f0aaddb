import * as is from './is.js';
import type { CheckedFeed } from '../cluster/feed-service.js';
import type { BucketContext } from './bucket-context.js';
import type { ChangesOptions } from './change-types.js';
import { checkOptions, type Checks, REQUEST_CHECKS } from './check.js';
import { type AnyRow, contentsPresenter } from './rows.js';
import { parseProjection, STREAM_CHECKS } from './selection.js';

const CHANGES_CHECKS: Checks = {
  since: is.checkedLater,
  live: is.boolean,
  values: STREAM_CHECKS.values!,
  metadata: is.boolean,
  limit: is.integer(1),
  onCaughtUp: is.callable,
  ...REQUEST_CHECKS,
};

/** Checks the options of `changes`, and says how to present each change. */
export function checkFeed(bucket: BucketContext, options: ChangesOptions): CheckedFeed<AnyRow> {
  checkOptions('changes', options, CHANGES_CHECKS);
  const { since, live = false, limit = Infinity, values, metadata, via, timeoutMs, signal } = options;
  const addContents = contentsPresenter(bucket, { values, metadata }, parseProjection(bucket, { values }));
  const wantsObjects = Boolean(values || metadata);
  return {
    since,
    limit,
    wantsObjects,
    onCaughtUp: options.onCaughtUp,
    isLive: live,
    settings: { via, timeoutMs, signal },
    present({ key, isDeleted, object, cursor }) {
      const change = { key: bucket.present(key), deleted: isDeleted, cursor };
      return wantsObjects && !isDeleted ? addContents(change, key, object!) : change;
    },
  };
}
