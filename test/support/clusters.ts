import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { attach } from 'ringdex/client';
import { onTestFinished } from 'vitest';
import { overriding } from '../../lib/sim/recording/bucket.js';

/** An empty directory, removed after the test once the clusters opened in it are closed. */
export function tempDir() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'ringdex-')));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** `openCluster`, closed after the test. */
export async function open(options) {
  if (process.env.ATTACHED) return openAttached(options);
  const cluster = await openCluster(options);
  onTestFinished(() => cluster.close());
  return cluster;
}

/**
 * A shared cluster whose bucket handles go through `attach`, so that the tests of embedded buckets test those too. What
 * an attached handle refuses, and the tests' own probes, stay with the owner.
 */
async function openAttached({ memory, ...options }) {
  const settings: any = { ...(memory && { dir: tempDir(), sync: false }), ...options, share: true };
  const cluster = await openCluster(settings);
  const attached = await attach(settings.dir);
  onTestFinished(() => attached.close().then(() => cluster.close()));
  const bucket = (name, given?) => {
    const own: any = cluster.bucket(name, given);
    if (given?.quota) return own;
    const remote: any = attached.bucket(name, given);
    const local = (method) => ({ [method]: (...args) => own[method](...args) });
    const orLocal = (method) => ({
      [method]: (...args) =>
        remote[method](...args).catch((error) =>
          /cluster's owner/.test(error.message) ? own[method](...args) : Promise.reject(error),
        ),
    });
    return Object.assign(
      { ...remote },
      ...['preflist', 'raw', 'contextIn'].map(local),
      ...['createIndex', 'updateWhere'].map(orLocal),
    );
  };
  return overriding(cluster, { bucket, listBuckets: attached.listBuckets });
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
