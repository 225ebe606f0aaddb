import { ClassicLevel } from 'classic-level';

type Resource = Parameters<ClassicLevel['attachResource']>[0];

/**
 * A classic-level database whose iterators and batches give their memory back promptly.
 *
 * Their native buffers are freed only when they are collected, and the engine does not know the size. The base class
 * lists them in a `Set`, whose discarded tables keep them alive until a full collection, which may be hundreds of
 * megabytes later. An array lets them die young.
 */
export class LeanLevel<Value> extends ClassicLevel<string, Value> {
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
