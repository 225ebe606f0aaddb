import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { onTestFinished } from 'vitest';

/** An empty directory, removed after the test once the clusters opened in it are closed. */
export function tempDir() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'ringdex-')));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** `openCluster`, closed after the test. */
export async function open(options) {
  const cluster = await openCluster(options);
  onTestFinished(() => cluster.close());
  return cluster;
}

export const openInMemory = (options = {}) => open({ memory: true, ...options });

/** Skips fsync, which only a power loss could observe. */
export const openOnDisk = (options = {}) => open({ dir: options.dir ?? tempDir(), sync: false, ...options });

/** For `describe.each`. */
export const backends = [
  { name: 'in memory', open: openInMemory },
  { name: 'on disk', open: openOnDisk },
];

export const stopAll = (cluster, nodes) => Promise.all(nodes.map((node) => cluster.stop(node)));

export const startAll = (cluster, nodes) => Promise.all(nodes.map((node) => cluster.start(node)));

/** The nodes that own the key's replicas. Ask while they are up. */
export const primariesOf = (bucket, key) => bucket.preflist(key).map(({ node }) => node);
