import type { NodeName } from '../ring/ring.js';

/** The nodes whose directories get a copy of the metadata. A stopped node's directory is left alone, to be moved or unmounted. */
export class MetadataHosts {
  readonly #open = new Set<NodeName>();
  #latest: NodeName[] = [];
  /** The nodes that did not take the latest copy, each with the cause. */
  failures: ReadonlyMap<NodeName, string> = new Map();

  /** Call when a node's store has been opened and found sound. */
  add(node: NodeName): void {
    this.#open.add(node);
  }

  delete(node: NodeName): void {
    this.#open.delete(node);
  }

  /** Where the next save goes. While no node runs, as at a close, those that got the last copy get this one too. */
  choose(hasStore: (node: NodeName) => boolean): NodeName[] {
    return (this.#latest = (this.#open.size > 0 ? [...this.#open] : this.#latest).filter(hasStore));
  }
}
