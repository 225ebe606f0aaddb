// What can be done to a simulated cluster's files behind its back.
import type { Lab } from './lab.js';
import type { NodeFiles } from './media.js';

export type StoreHarm = 'lostTail' | 'lostUnrecordedTail' | 'rolledBack' | 'lostStore';
export type ControlHarm = 'lostControl' | 'staleControl' | 'tornControl' | 'unwritableControl';

/** How much is harmed, and the copy that a store is rolled back to. */
interface Extent {
  readonly depth: number;
  readonly earlier: NodeFiles;
}

/** The node's store must be closed. */
export function harmStore(lab: Lab, node: string, harm: StoreHarm, { depth, earlier }: Extent): void {
  const { media } = lab.world;
  if (harm === 'lostTail' || harm === 'lostUnrecordedTail') {
    const platter = media.platters.get(node);
    // The hardest loss to notice is of just those batches that the control file has not counted.
    return lab.noteHarm('lostTail', [node], platter?.loseTail(harm === 'lostTail' ? depth : platter.sinceSave) ?? 0);
  }
  media.putBack(node, harm === 'rolledBack' ? earlier : { platter: undefined, metadata: undefined });
  lab.noteHarm(harm, [node], 1);
}

/** A stale file is `depth` versions old, or as old as any that is kept. */
export function harmControlFile(lab: Lab, harm: ControlHarm, depth: number): void {
  const { media } = lab.world;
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
  lab.noteHarm(harm, [], 1);
}
