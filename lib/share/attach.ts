import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { connect } from 'node:net';
import { dirname, resolve } from 'node:path';
import * as is from '../api/is.js';
import { BucketContext } from '../api/bucket-context.js';
import type { BucketOptions } from '../api/bucket-types.js';
import { printable, renderStatus } from '../api/tables.js';
import type { ClusterStatus } from '../cluster/types.js';
import { codeOf } from '../runtime/files.js';
import { lockedError, mayBeRunning, readHolder } from '../runtime/holder.js';
import { HOLDER, SHARE_DIR } from '../runtime/layout.js';
import { RingdexError } from '../util/errors.js';
import { Link } from './link.js';
import { type Greeting, PROTOCOL_VERSION } from './messages.js';
import { CLUSTER_METHODS } from './methods.js';
import { remoteBucket } from './remote-bucket.js';
import { RemoteCalls } from './remote-calls.js';
import type { AttachedCluster } from './types.js';

/** The owner answers at once unless it is stalled. */
const GREETING_MS = 10_000;

/**
 * Reaches a cluster that another process of the same user has open with `share: true`.
 *
 * @example
 * const cluster = await attach('./data');
 * await cluster.bucket('users').put('ann', { name: 'Ann' });
 * await cluster.close();
 */
export async function attach(dir: string): Promise<AttachedCluster> {
  is.path(dir, 'the directory');
  const { link, greeting } = await connectTo(dir);
  const calls = new RemoteCalls(link, greeting.timeoutMs);
  const deps = { clusterId: greeting.clusterId, placement: greeting, time: { offsetMs: 0 } };
  const call = async (name: keyof typeof CLUSTER_METHODS, args: unknown[]): Promise<unknown> =>
    (await calls.call(() => ({ target: undefined, name, method: CLUSTER_METHODS[name], args }), false)).result;
  const names = Object.keys(CLUSTER_METHODS) as (keyof typeof CLUSTER_METHODS)[];
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => (closed ??= calls.close());
  return {
    ...Object.fromEntries(names.map((name) => [name, (...args: unknown[]) => call(name, args)])),
    bucket(name: string, options: BucketOptions = {}) {
      const context = new BucketContext(deps, name, options);
      if (context.quota) throw new RingdexError('UNSUPPORTED', 'a quota cannot be shared with another process');
      return remoteBucket(calls, context);
    },
    status: async () => printable((await call('status', [])) as ClusterStatus, renderStatus),
    // The owner may have another working directory.
    backup: (to: unknown, options: unknown) =>
      call('backup', [typeof to === 'string' && to !== '' ? resolve(to) : to, options]),
    close,
    [Symbol.asyncDispose]: close,
  } as unknown as AttachedCluster;
}

async function connectTo(dir: string): Promise<{ link: Link; greeting: Greeting }> {
  const holder = await readHolder(dir);
  const vacant = (cause?: unknown): RingdexError =>
    new RingdexError(
      'CLOSED',
      existsSync(dir) ? `no process is sharing ${dir}: open it with openCluster` : `there is no directory ${dir}`,
      { cause },
    );
  if (!holder || (!holder.address && !mayBeRunning(holder))) throw vacant();
  if (!holder.isShared) throw lockedError(dir, holder);
  if (!holder.address)
    throw new RingdexError('LOCKED', `process ${holder.pid} is still opening ${dir}: try again shortly`);
  const socket = await addressOf(dir, holder.address).then(
    (address) => connect(address),
    (cause: unknown) => Promise.reject(refusal(dir, cause) ?? vacant(cause)),
  );
  const link = new Link(socket);
  const stalled = new RingdexError(
    'TIMEOUT',
    `process ${holder.pid}, which has ${dir} open, did not answer within ${GREETING_MS} ms`,
  );
  const timer = setTimeout(() => socket.destroy(stalled), GREETING_MS);
  const greeting = await link.greeting
    .catch((cause: unknown) => Promise.reject(refusal(dir, cause) ?? vacant(cause)))
    .finally(() => clearTimeout(timer));
  if (greeting.version === PROTOCOL_VERSION) return { link, greeting };
  socket.destroy();
  throw new RingdexError(
    'UNSUPPORTED',
    `process ${holder.pid} shares ${dir} with another release of ringdex: use the same in both`,
  );
}

/**
 * A socket in the cluster's directory is found from `dir`, which may be a copy of the owner's or be mounted elsewhere.
 * One in the temporary directory could have been replaced, so it must still belong to the user who wrote of it.
 */
async function addressOf(dir: string, address: string): Promise<string> {
  if (process.platform === 'win32') return address;
  if (dirname(address).endsWith(SHARE_DIR)) {
    const own = resolve(dir, SHARE_DIR, 'socket');
    const [mine, theirs] = await Promise.all([stat(own), stat(address).catch(() => undefined)]);
    return mine.ino === theirs?.ino && mine.dev === theirs.dev ? address : own;
  }
  const [place, file] = await Promise.all([stat(dirname(address)), stat(resolve(dir, HOLDER))]);
  if (place.uid !== file.uid) throw new Error(`${address} belongs to another user`);
  return address;
}

function refusal(dir: string, cause: unknown): RingdexError | undefined {
  if (cause instanceof RingdexError) return cause;
  if (codeOf(cause) !== 'EACCES' && codeOf(cause) !== 'EPERM') return undefined;
  return new RingdexError('LOCKED', `${dir} is shared only with the user who opened it`, { cause });
}
