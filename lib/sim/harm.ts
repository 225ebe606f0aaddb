// What can be done to a simulated cluster's files behind its back.
import type { Harness } from './harness.js';
import type { NodeFiles } from './media.js';

export type StoreHarm = 'lostTail' | 'lostUnrecordedTail' | 'rolledBack' | 'lostStore' | 'swappedStore';
export type ControlHarm = 'lostControl' | 'staleControl' | 'tornControl' | 'unwritableControl';

/** How much is harmed, and the files that are put in the store's place: its own earlier ones, or another node's. */
interface Extent {
  readonly depth: number;
  readonly substitute: NodeFiles;
}

/** The node's store must be closed. */
export function harmStore(harness: Harness, node: string, harm: StoreHarm, { depth, substitute }: Extent): void {
  const { media } = harness.world;
  if (harm === 'lostTail' || harm === 'lostUnrecordedTail') {
    const diskState = media.diskStates.get(node);
    // The hardest loss to notice is of just those batches that the control file has not counted.
    return harness.noteHarm(
      'lostTail',
      [node],
      diskState?.loseTail(harm === 'lostTail' ? depth : diskState.sinceSave) ?? 0,
    );
  }
  media.putBack(node, harm === 'lostStore' ? { diskState: undefined, metadata: undefined } : substitute);
  harness.noteHarm(harm, [node], 1);
}

/** A stale file is `depth` versions old, or as old as any that is kept. */
export function harmControlFile(harness: Harness, harm: ControlHarm, depth: number): void {
  const { media } = harness.world;
  const { metadata, earlierControlFiles } = media;
  const bytes = metadata.get(undefined);
  if (!bytes) return;
  switch (harm) {
    case 'lostControl':
      metadata.delete(undefined);
      break;
    case 'staleControl':
      metadata.set(undefined, earlierControlFiles.at(-depth) ?? earlierControlFiles[0] ?? bytes);
      break;
    case 'tornControl':
      metadata.set(undefined, bytes.subarray(0, bytes.length - depth));
      break;
    case 'unwritableControl':
      media.isControlWritable = false;
  }
  harness.noteHarm(harm, [], 1);
}
