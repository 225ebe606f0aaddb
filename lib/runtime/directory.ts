import { access, mkdir, readdir, readFile, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import type { NodeName } from '../ring/ring.js';
import { invalidArgument, messageOf, RingdexError } from '../util/errors.js';
import { openBackupDirectory } from './backup-directory.js';
import { codeOf, ifPresent, makeDirectory, replaceFile, unusablePath } from './files.js';
import { clearHolder, lockedError, readHolder, writeHolder } from './holder.js';
import { canonical, CONTROL, isHarmless, isWithin, LOCK, LOCK_DIR, NEXT } from './layout.js';
import { FileCopier } from './leveldb/copier.js';
import { type Lock, tryLock } from './lock.js';
import { type ClusterIdentity, MountedDirectory, NodeDirectory } from './node-directory.js';
import type { BackupTarget, Disk, MetadataCopy } from './runtime.js';
import { type Store, StoreError } from './store.js';
import { longestWaitMs, Watchdog } from './watchdog.js';

export interface DirectoryOptions extends ClusterIdentity {
  readonly nodeDirs: Readonly<Record<NodeName, string>>;
  /** For how long the disk may leave an operation unanswered. */
  readonly timeoutMs: number;
  /** Is given any metadata before a file is changed, and throws to refuse it. */
  readonly vet: (copies: readonly MetadataCopy[], nodeDirs: ReadonlyMap<NodeName, string>) => void;
  readonly isShared: boolean;
  /** How much memory one more store may take. */
  readonly storeBytes: () => number;
}

/** Opens and locks a directory that holds a cluster or nothing, creating it if need be. */
export async function openDirectory(dir: string, options: DirectoryOptions): Promise<Disk> {
  try {
    const nodeDirs = await resolveNodeDirs(await canonical(dir), options.nodeDirs);
    await makeDirectory(dir);
    const directory = new Directory(await realpath(dir), nodeDirs, options);
    await directory.vet();
    await directory.lock();
    return directory;
  } catch (cause) {
    throw unusablePath(`dir ${dir}`, cause);
  }
}

/** Resolves `nodeDirs` and refuses overlaps, since discarding one store would then delete another's files. */
async function resolveNodeDirs(dir: string, given: DirectoryOptions['nodeDirs']): Promise<Map<NodeName, string>> {
  const paths = new Map<NodeName, string>();
  for (const [node, named] of Object.entries(given)) {
    const path = await canonical(named);
    const overlaps = (other: string): boolean => isWithin(path, other) || isWithin(other, path);
    const isUsualPlace = path === (await canonical(join(dir, node)));
    if (overlaps(dir) && !isUsualPlace)
      throw invalidArgument(`nodeDirs.${node} and dir must not lie one inside the other`);
    const [rival] = [...paths].find(([, other]) => overlaps(other)) ?? [];
    if (rival)
      throw invalidArgument(`nodeDirs.${rival} and nodeDirs.${node} overlap: each node needs its own directory`);
    if (!isUsualPlace && (await ifPresent(access(join(dir, node, 'CURRENT')).then(() => true)))) {
      const advice = `move that store to ${named}, or leave ${node} out of nodeDirs`;
      throw invalidArgument(`nodeDirs names ${node}, but ${join(dir, node)} holds a store of that node: ${advice}`);
    }
    paths.set(node, path);
  }
  return paths;
}

class Directory implements Disk {
  readonly #watchdog: Watchdog;
  readonly #nodes = new Map<NodeName, NodeDirectory>();
  #lock: Lock | undefined;

  constructor(
    private readonly path: string,
    readonly nodeDirs: ReadonlyMap<NodeName, string>,
    private readonly options: DirectoryOptions,
  ) {
    this.#watchdog = new Watchdog(options.timeoutMs);
  }

  /** Throws unless the directory holds a cluster that may be opened, or nothing. */
  async vet(): Promise<void> {
    // Another opener may be creating the cluster. It writes the metadata before any store, so the names are read first.
    const names = await readdir(this.path);
    const copies = await this.readMetadata();
    if (copies.every(({ node }) => node !== undefined && this.nodeDirs.has(node)))
      await this.#refuseContents(names, copies.length > 0);
    if (copies.length > 0) return this.options.vet(copies, this.nodeDirs);
    for (const node of this.nodeDirs.keys()) await this.#mounted(node)!.checkUnused();
  }

  async lock(): Promise<void> {
    await mkdir(join(this.path, LOCK_DIR), { recursive: true });
    this.#lock = await tryLock(join(this.path, LOCK));
    if (!this.#lock) throw lockedError(this.path, await readHolder(this.path));
    // The file serves only a message, so a disk that does not take it is left to fail something that matters.
    await clearHolder(this.path)
      .then(() => writeHolder(this.path, { isShared: this.options.isShared }))
      .catch(() => {});
  }

  async readMetadata(): Promise<MetadataCopy[]> {
    try {
      const copies: MetadataCopy[] = [];
      const control = await this.#watchdog.guard(() => readControl(join(this.path, CONTROL)));
      if (control) copies.push({ node: undefined, bytes: control });
      const names = (await readdir(this.path)).filter((name) => !name.startsWith('ringdex.') && !isHarmless(name));
      for (const node of new Set([...names, ...this.nodeDirs.keys()])) {
        const bytes = await this.#node(node).readMetadata().catch(ignoreHungDisk);
        if (bytes) copies.push({ node, bytes });
      }
      return copies;
    } catch (cause) {
      throw unusablePath(`dir ${this.path}`, cause);
    }
  }

  /** The control file is written first, because a release of an older format reads no other copy. */
  async writeMetadata(bytes: Uint8Array, nodes: readonly NodeName[]): Promise<Map<NodeName, string>> {
    await this.#watchdog.guard(() => replaceFile(join(this.path, CONTROL), bytes), bytes.length);
    const failures = new Map<NodeName, string>();
    const copy = (node: NodeName): Promise<unknown> =>
      this.#node(node)
        .writeMetadata(bytes)
        .catch((error: unknown) => failures.set(node, messageOf(error)));
    await Promise.all(nodes.map(copy));
    return failures;
  }

  isControlMissing(): Promise<boolean> {
    return this.#watchdog
      .guard(() => access(join(this.path, CONTROL)))
      .then(
        () => false,
        () => true,
      );
  }

  openStore(node: NodeName, create: boolean): Promise<Store> {
    return this.#node(node).openStore(create, this.options.storeBytes());
  }

  discardStore(node: NodeName, keepAs?: string): Promise<void> {
    return this.#node(node).discardStore(keepAs);
  }

  checkVacant(node: NodeName): Promise<void> {
    return this.#node(node).checkVacant();
  }

  async markDirectory(node: NodeName): Promise<void> {
    await this.#mounted(node)
      ?.claim()
      .catch((cause: unknown) => Promise.reject(unusablePath(`nodeDirs.${node}`, cause)));
  }

  longestWaitMs(): number {
    return longestWaitMs();
  }

  beginBackup(dir: string): Promise<BackupTarget> {
    // A copier has its own watchdog, so that a backup's disk that does not answer is not held against the node.
    return openBackupDirectory(
      dir,
      [this.path, ...this.nodeDirs.values()],
      (node, to, progress) => new FileCopier(this.#node(node).path, to, new Watchdog(this.options.timeoutMs), progress),
    );
  }

  async close(): Promise<void> {
    const lock = this.#lock;
    this.#lock = undefined;
    if (lock) await clearHolder(this.path).catch(() => {});
    await lock?.release();
  }

  #node(node: NodeName): NodeDirectory {
    let directory = this.#nodes.get(node);
    if (!directory) {
      const [mount, watchdog] = [this.nodeDirs.get(node), new Watchdog(this.options.timeoutMs)];
      directory = mount
        ? new MountedDirectory(node, mount, watchdog, this.options)
        : new NodeDirectory(node, join(this.path, node), watchdog);
      this.#nodes.set(node, directory);
    }
    return directory;
  }

  #mounted(node: NodeName): MountedDirectory | undefined {
    const directory = this.#node(node);
    return directory instanceof MountedDirectory ? directory : undefined;
  }

  /** Throws if a directory without metadata holds foreign files, or stores whose metadata no other disk has. */
  async #refuseContents(names: readonly string[], hasMetadata: boolean): Promise<void> {
    const [stray] = names.filter(
      (name) => !isHarmless(name) && name !== LOCK_DIR && name !== CONTROL + NEXT && !this.nodeDirs.has(name),
    );
    if (stray === undefined) return;
    const inside = await readdir(join(this.path, stray)).catch((): string[] => []);
    if (!names.includes(LOCK_DIR) && !inside.includes('CURRENT')) {
      throw invalidArgument(`dir ${this.path} holds something other than a ringdex cluster, such as ${stray}`);
    }
    if (hasMetadata) return;
    const problem = `its control file, ${CONTROL}, is missing, and no node has a copy`;
    throw new RingdexError('CORRUPT', `${this.path} holds stores, but ${problem}`);
  }
}

/** A control file that the disk cannot read back counts as damaged, like one that is empty. */
function readControl(path: string): Promise<Uint8Array | undefined> {
  return ifPresent(readFile(path)).catch((error: unknown) =>
    codeOf(error) === 'EIO' ? new Uint8Array() : Promise.reject(error),
  );
}

/** Ignores a disk that does not answer. Its node will be down, and the other copies of the metadata will do. */
function ignoreHungDisk(error: unknown): undefined {
  if (!(error instanceof StoreError) || error.cause !== undefined) throw error;
  return undefined;
}
