import type { Condition } from '../index/condition.js';
import { type Span, termOf } from '../index/span.js';
import { plainSelection } from '../vnode/spec.js';
import type { BucketId } from '../object/id.js';
import { wholeSpan } from './continuation.js';
import type { Inquiry } from './harvest.js';
import { Scatter } from './scatter.js';
import { firstRows } from './source.js';

export interface Estimate {
  readonly rows: number;
  /** Whether `rows` was counted, scaled up from a sample, or is where the sample stopped. */
  readonly basis: 'exact' | 'sampled' | 'at least';
}

/** What a look at the start of an index shows. */
export type Spread = 'nearly unique' | 'few terms' | undefined;

const COUNTED_MAX = 512;
const SAMPLED_MAX = 8192;
const FEW_TERMS = 4;
/** With fewer rows than this, the shape of an index does not matter. */
const ADVISED_MIN = 64;

function read(
  inquiry: Inquiry,
  bucket: BucketId,
  condition: Condition,
  count: number,
  partitions?: number[],
): Promise<string[]> {
  const spec = { selection: plainSelection(bucket, condition), output: 'rows', now: inquiry.now } as const;
  return firstRows(inquiry, new Scatter(inquiry, spec, { partitions, span: wholeSpan(spec.selection) }), count);
}

/** Keys are hashed, so one partition is a fair sample of them all. */
export async function estimateRows(inquiry: Inquiry, bucket: BucketId, condition: Condition): Promise<Estimate> {
  const { length: counted } = await read(inquiry, bucket, condition, COUNTED_MAX);
  if (counted < COUNTED_MAX) return { rows: counted, basis: 'exact' };
  const { ringSize } = inquiry.call.control.placement;
  const partitions = Array.from({ length: Math.max(1, ringSize / 16) }, (_, at) => at);
  const { length: sampled } = await read(inquiry, bucket, condition, SAMPLED_MAX, partitions);
  const rows = Math.max(counted, (sampled * ringSize) / partitions.length);
  return { rows, basis: sampled < SAMPLED_MAX ? 'sampled' : 'at least' };
}

/** `whole` is a condition that takes all of an index. */
export async function estimateSpread(inquiry: Inquiry, bucket: BucketId, whole: Condition): Promise<Spread> {
  const rows = await read(inquiry, bucket, whole, COUNTED_MAX);
  if (rows.length < ADVISED_MIN) return;
  if (new Set(rows.map(termOf)).size > 0.9 * rows.length) return 'nearly unique';
  let span: Span = whole.span;
  for (let terms = 0; terms <= FEW_TERMS; terms++) {
    const [first] = await read(inquiry, bucket, { ...whole, span }, 1);
    if (first === undefined) return 'few terms';
    span = { gte: `${termOf(first)}\x01`, lt: span.lt };
  }
  return;
}
