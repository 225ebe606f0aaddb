// The fields of a get, put or delete that say which replicas must answer.
import { resolveQuorums } from '../service/quorums.js';
import { Refusal } from '../service/refusal.js';
import type { Service } from '../service/service.js';
import type { BucketPlace, QuorumName, Quorums, RiakQuorum } from '../service/types.js';
import { QUORUM_CODES } from './schema.js';

type QuorumFields = { readonly [Name in QuorumName | 'nVal']?: number } & { readonly sloppyQuorum?: boolean };

const WORDS = new Map<number, RiakQuorum>(
  Object.entries(QUORUM_CODES).map(([word, code]) => [code, word as RiakQuorum]),
);

export function decodeQuorum(code: number): RiakQuorum {
  return WORDS.get(code) ?? code;
}

export function encodeQuorum(quorum: RiakQuorum): number {
  return typeof quorum === 'number' ? quorum : QUORUM_CODES[quorum];
}

/** Reads the bucket's props only for the rare request that has `n_val` or turns `sloppy_quorum` off. */
export function quorumsOf(request: QuorumFields & BucketPlace, service: Service): Quorums | Promise<Quorums> {
  const given = {
    r: unlessDefault(request.r),
    pr: unlessDefault(request.pr),
    w: unlessDefault(request.w),
    dw: unlessDefault(request.dw),
    pw: unlessDefault(request.pw),
    rw: unlessDefault(request.rw),
    nodeConfirms: unlessDefault(request.nodeConfirms),
  };
  return request.nVal === undefined && request.sloppyQuorum !== false ? given : narrowed(given, request, service);
}

function unlessDefault(code: number | undefined): RiakQuorum | undefined {
  return code === undefined || code === QUORUM_CODES.default ? undefined : decodeQuorum(code);
}

/** A strict quorum is one that primaries alone must meet. A lower `n_val` changes nothing: queries need every replica. */
async function narrowed(given: Quorums, request: QuorumFields & BucketPlace, service: Service): Promise<Quorums> {
  const props = (await service.props(request)) as Quorums & { readonly n_val: number };
  const nVal = props.n_val;
  if (request.nVal === 0 || (request.nVal ?? nVal) > nVal) throw new Refusal({ kind: 'n_val_violation', nVal });
  if (request.sloppyQuorum !== false) return given;
  const { r = given.rw ?? props.r, w = given.rw ?? props.w, pr = props.pr, pw = props.pw } = given;
  const { read, write } = resolveQuorums({ r, w, pr, pw }, { nVal, w: 'quorum' });
  return { ...given, pr: Math.max(read.r ?? 1, read.pr ?? 0), pw: Math.max(write.w ?? 1, write.pw ?? 0) };
}
