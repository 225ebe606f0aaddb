import type { Bucket, Encoding } from '../../api/bucket-types.js';
import type { ChangesOptions, ChangeWith } from '../../api/change-types.js';
import type { RecordedFeed, RecordedFeedChange } from '../history.js';
import { canonical, canonicalValues } from './canonical.js';
import { codeOf, type HistoryRecorder, type Writable } from './recorder.js';

type Changes = AsyncGenerator<ChangeWith<{ value?: unknown }>, void>;

/** Returns a `changes` method that puts each call, and each change as it arrives, into the history. */
export function recordChanges(
  bucket: Bucket,
  name: string,
  encoding: Encoding | undefined,
  recorder: HistoryRecorder,
): (options?: ChangesOptions) => Changes {
  return (options) => {
    const feed = bucket.changes(options as object) as Changes;
    const [next, finish] = [feed.next.bind(feed), feed.return.bind(feed)];
    const { since: cursor, live, values, limit } = options ?? {};
    const changes: RecordedFeedChange[] = [];
    let call: Writable<RecordedFeed> | undefined;
    let isStopped = false;
    // The methods are replaced in place, because a wrapping generator could not be left while it waits for a change.
    feed.next = async (): ReturnType<Changes['next']> => {
      const since = cursor === undefined || cursor === null ? undefined : (recorder.cursors.get(cursor) ?? 'unknown');
      call ??= recorder.begin<RecordedFeed>({ kind: 'changes', bucket: name, since, live, changes });
      if (live) recorder.listeners.add(call);
      try {
        const result = await next();
        if (result.done) {
          recorder.end<RecordedFeed>(call, { isComplete: !isStopped && !live && changes.length !== limit });
          return result;
        }
        const { value: change } = result;
        const shown = values === true && !change.deleted ? canonicalValues(change, encoding) : [];
        const arrival = { at: recorder.mark(), atMs: recorder.now() };
        changes.push({
          key: canonical(change.key),
          deleted: change.deleted,
          ...(shown.length > 0 && { values: shown }),
          ...arrival,
        });
        recorder.cursors.set(change.cursor, { call: call.id, count: changes.length });
        return result;
      } catch (error) {
        recorder.end<RecordedFeed>(call, { error: codeOf(error) });
        throw error;
      } finally {
        recorder.listeners.delete(call);
      }
    };
    feed.return = (value): ReturnType<Changes['return']> => {
      isStopped = true;
      return finish(value).finally(() => call && recorder.end<RecordedFeed>(call, {}));
    };
    return feed;
  };
}
