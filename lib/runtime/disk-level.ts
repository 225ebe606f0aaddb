// Loads LevelDB when the first store on disk needs it, so that a cluster in memory needs no native code.
import type { ClassicLevel } from 'classic-level';
import { checkRoomToLoad } from './descriptors.js';
import type { Value } from './level-store.js';

export type DiskLevel = ClassicLevel<string, Value>;
export type DiskLevelClass = typeof ClassicLevel<string, Value>;
type Resource = Parameters<ClassicLevel['attachResource']>[0];

let loading: Promise<DiskLevelClass> | undefined;

export function loadDiskLevel(): Promise<DiskLevelClass> {
  if (!loading) checkRoomToLoad();
  // The main entry point of msgpackr loads its optional addon, which every decoder then uses to read text.
  loading ??= Promise.all([import('classic-level'), import('msgpackr')]).then(([level]) => lean(level.ClassicLevel));
  return loading;
}

/**
 * A classic-level database whose iterators and batches give their memory back promptly.
 *
 * Their native buffers are freed only when they are collected, and the engine does not know the size. The base class
 * lists them in a `Set`, whose discarded tables keep them alive until a full collection, which may be hundreds of
 * megabytes later. An array lets them die young.
 */
function lean(Base: DiskLevelClass): DiskLevelClass {
  class LeanLevel extends Base {
    readonly #resources: Resource[] = [];

    override attachResource(resource: Resource): void {
      this.#resources.push(resource);
    }

    override detachResource(resource: Resource): void {
      const at = this.#resources.indexOf(resource);
      if (at >= 0) this.#resources.splice(at, 1);
      else super.detachResource(resource);
    }

    override close(): Promise<void> {
      for (const resource of this.#resources.splice(0)) super.attachResource(resource);
      return super.close();
    }
  }
  return LeanLevel as DiskLevelClass;
}
