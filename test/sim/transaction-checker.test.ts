import { checkHistory, type HistoryEntry, type RecordedFeedChange } from 'ringdex/sim';
import { describe, expect, test } from 'vitest';

type Span = readonly [start: number, end: number];
type Outcome = 'acknowledged' | 'not-applied' | 'unknown';
/** A value for each key. Null stands for a missing key, or for a delete. */
type Values = Record<string, number | null>;

let lastId = 0;
const call = ([start, end]: Span) => ({ id: ++lastId, bucket: 'b', start, end, startMs: start, endMs: end });

function gets(span: Span, values: Values, fields = {}): HistoryEntry[] {
  return Object.entries(values).map(([key, value]) => ({
    kind: 'get',
    ...call(span),
    key,
    siblings: value === null ? [] : [{ value, indexes: {} }],
    ...fields,
  }));
}

function writes(span: Span, values: Values, fields = {}): HistoryEntry[] {
  return Object.entries(values).map(([key, value]) => {
    const common = { ...call(span), key, outcome: 'acknowledged', ...fields } as const;
    return value === null ? { kind: 'delete', ...common } : { kind: 'put', ...common, value, indexes: {} };
  });
}

function transaction(span: Span, read: Values, written: Values, outcome: Outcome = 'acknowledged'): HistoryEntry[] {
  const run = { kind: 'transaction', ...call(span), bucket: '', outcome } as const;
  return [
    run,
    ...gets(span, read, { transaction: run.id }),
    ...writes(span, written, { transaction: run.id, outcome }),
  ];
}

function feed(span: Span, shown: [key: string, value: number | null][], fields = {}) {
  const changes = shown.map(
    ([key, value], at): RecordedFeedChange => ({
      key,
      deleted: value === null,
      ...(value !== null && { values: [value] }),
      at: span[1] - 0.5 + at / 100,
    }),
  );
  return { kind: 'changes', ...call(span), changes, isComplete: true, ...fields } as const;
}

const kindsOf = (...parts: (HistoryEntry | HistoryEntry[])[]) => checkHistory(parts.flat()).map(({ kind }) => kind);
const start = () => writes([1, 2], { x: 1, y: 2 });

describe('serializability', () => {
  test.each<[string, () => HistoryEntry[][]]>([
    [
      'a lost update',
      () => [start(), transaction([3, 6], { x: 1 }, { x: 3 }), transaction([4, 7], { x: 1 }, { x: 4 })],
    ],
    ['write skew', () => [start(), transaction([3, 6], { x: 1 }, { y: 3 }), transaction([4, 7], { y: 2 }, { x: 4 })]],
    [
      'write skew on missing keys',
      () => [transaction([3, 6], { x: null }, { y: 3 }), transaction([4, 7], { y: null }, { x: 4 })],
    ],
    [
      'a fractured read',
      () => [start(), transaction([3, 8], {}, { x: 3, y: 4 }), transaction([4, 7], { x: 3, y: 2 }, {})],
    ],
    [
      'a state that never existed, in a run that was retried',
      () => [
        start(),
        writes([4, 5], { x: 3 }),
        writes([6, 7], { y: 4 }),
        transaction([3, 8], { x: 1, y: 4 }, {}, 'not-applied'),
      ],
    ],
    [
      'two readers that see two writes in opposite orders',
      () => [
        start(),
        writes([3, 9], { x: 3, y: 4 }),
        transaction([4, 7], { x: 3, y: 2 }, {}),
        transaction([5, 8], { x: 1, y: 4 }, {}),
      ],
    ],
    [
      'a plain put that a transaction overwrote without seeing',
      () => [start(), transaction([3, 8], { x: 1 }, { x: 3 }), writes([4, 5], { x: 4 }), gets([9, 10], { x: 3 })],
    ],
    [
      "only the delete of an 'unknown' transaction",
      () => [
        start(),
        transaction([3, 4], {}, { x: null, y: 3 }, 'unknown'),
        gets([5, 6], { x: null }),
        gets([7, 8], { y: 2 }),
      ],
    ],
  ])('%s is found', (_, history) => expect(kindsOf(...history())).toEqual(['not-serializable']));

  test('what some order explains is allowed', () => {
    expect(kindsOf(start(), transaction([3, 6], { x: 3 }, { x: 4 }), transaction([4, 7], { x: 1 }, { x: 3 }))).toEqual(
      [],
    );
    // The second transaction may have read the first one's write, which has the same value.
    expect(kindsOf(start(), transaction([3, 6], { x: 1 }, { x: 1 }), transaction([4, 7], { x: 1 }, { x: 4 }))).toEqual(
      [],
    );
    expect(
      kindsOf(start(), transaction([3, 6], { x: 1 }, { x: 3 }, 'unknown'), transaction([4, 7], { x: 1 }, { x: 4 })),
    ).toEqual([]);
    expect(kindsOf(writes([1, 2], { x: 1 }, { ttlMs: 3 }), transaction([9, 10], { x: null }, { y: 1 }))).toEqual([]);
  });
});

describe('atomicity', () => {
  const seen = (outcome: Outcome, span: Span) =>
    [start(), transaction(span, {}, { x: 3, y: 4 }, outcome), gets([5, 6], { x: 3 })].flat();
  const query = (span: Span): HistoryEntry => ({
    kind: 'query',
    ...call(span),
    query: { index: '$key', eq: 'y', values: true },
    rows: [{ term: 'y', key: 'y', values: [2] }],
    hasMore: false,
  });

  test.each<[Outcome, Span]>([
    ['unknown', [3, 4]],
    ['acknowledged', [3, 20]],
  ])('once a get has seen part of an %s transaction, later reads must see the rest', (outcome, span) => {
    expect(kindsOf(seen(outcome, span), gets([7, 8], { y: 2 }))).toEqual(['not-atomic']);
    expect(kindsOf(seen(outcome, span), query([7, 8]))).toContain('not-atomic');
    expect(kindsOf(seen(outcome, span), gets([5.5, 8], { y: 2 }), query([5.5, 8]), gets([9, 10], { y: 4 }))).toEqual(
      [],
    );
  });

  test("none of an 'unknown' transaction is allowed, and none of a void run's writes may show", () => {
    expect(kindsOf(start(), transaction([3, 4], {}, { x: 3, y: 4 }, 'unknown'), gets([5, 6], { x: 1, y: 2 }))).toEqual(
      [],
    );
    expect(kindsOf(seen('not-applied', [3, 4]))).toEqual(['stale-get']);
  });
});

describe('the feed', () => {
  /** A follower reads x and y, the writes happen, and it reads on from its cursor. */
  function resumed(between: HistoryEntry[], shown: Parameters<typeof feed>[1], after: HistoryEntry[] = [], count = 2) {
    const first = feed(
      [3, 4],
      [
        ['y', 2],
        ['x', 1],
      ],
    );
    return kindsOf(start(), first, between, feed([20, 21], shown, { since: { call: first.id, count } }), after);
  }
  const both = () => [...writes([5, 6], { x: 3 }), ...writes([7, 8], { y: 4 })];

  test('changes in commit order are allowed, and so is the delete of a key that was never shown', () => {
    expect(
      resumed(both(), [
        ['x', 3],
        ['y', 4],
        ['z', null],
      ]),
    ).toEqual([]);
    expect(resumed(writes([5, 6], { x: 3 }, { outcome: 'unknown' }), [], gets([30, 31], { x: 1 }))).toEqual([]);
  });

  test('a put, a delete or an expiry that is skipped is found', () => {
    expect(resumed(both(), [['y', 4]])).toEqual(['missing-change']);
    expect(resumed(writes([5, 6], { x: null }), [])).toEqual(['missing-change']);
    expect(resumed(writes([5, 6], { x: 3 }, { ttlMs: 2 }), [['x', 3]])).toEqual(['missing-change']);
    expect(resumed([], [], [], 1)).toEqual(['missing-change']);
  });

  test('a state that was replaced, was not applied, or vanishes is found', () => {
    expect(resumed(writes([5, 6], { x: 3 }), [['x', 1]])).toEqual(['ghost-change']);
    expect(
      resumed(
        [],
        [
          ['x', null],
          ['x', 1],
        ],
      ),
    ).toEqual(['ghost-change']);
    expect(resumed(writes([5, 6], { x: 3 }, { outcome: 'not-applied' }), [['x', 3]])).toEqual(['ghost-change']);
    const inDoubt = () => writes([5, 6], { x: 3 }, { outcome: 'unknown' });
    expect(resumed(inDoubt(), [['x', 3]], gets([30, 31], { x: 1 }))).toEqual(['ghost-change']);
    expect(resumed(inDoubt(), [['x', 3]], gets([30, 31], { x: 3 }))).toEqual([]);
  });

  test('changes against the commit order are found', () => {
    expect(
      resumed(both(), [
        ['y', 4],
        ['x', 3],
      ]),
    ).toEqual(['misordered-change']);
  });

  test('a history whose links lead nowhere is refused', () => {
    expect(() => kindsOf(feed([1, 2], [], { since: { call: -1, count: 1 } }))).toThrow('since must name');
    expect(() => kindsOf(gets([1, 2], { x: null }, { transaction: -1 }))).toThrow('transaction must be');
  });
});
