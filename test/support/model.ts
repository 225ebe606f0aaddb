/** What a bucket should answer, worked out by filtering and sorting a Map. It shares no code with lib/. */
export class BucketModel {
  objects = new Map();

  constructor(readonly name = 'things') {}

  put(key, value, { indexes = {} } = {}) {
    const fields = Object.entries(indexes)
      .map(([field, terms]) => [field.toLowerCase(), [...new Set([terms ?? []].flat())].sort(compare)])
      .filter(([, terms]) => terms.length > 0);
    this.objects.set(key, { key, value, indexes: Object.fromEntries(fields) });
  }

  delete(key) {
    this.objects.delete(key);
  }

  get(key) {
    return this.objects.get(key);
  }

  /** Every matching row: `limit` is the caller's to apply. */
  rows(query) {
    const rows = [...this.objects.values()]
      .flatMap((object) => this.#terms(object, query.index).map((term) => ({ term, key: object.key })))
      .filter(({ term }) => matches(term, query))
      .sort((a, b) => compare(a.term, b.term) || compare(a.key, b.key));
    return query.reverse ? rows.reverse() : rows;
  }

  keys(query) {
    return this.rows(query).map(({ key }) => key);
  }

  #terms({ key, indexes }, index) {
    if (index === '$key') return [key];
    if (index === '$bucket') return [this.name];
    return indexes[index.toLowerCase()] ?? [];
  }
}

function matches(term, { eq, prefix, gt, gte, lt, lte, termRegex }) {
  return (
    (eq === undefined || compare(term, eq) === 0) &&
    (prefix === undefined || term.startsWith(prefix)) &&
    (gt === undefined || compare(term, gt) > 0) &&
    (gte === undefined || compare(term, gte) >= 0) &&
    (lt === undefined || compare(term, lt) < 0) &&
    (lte === undefined || compare(term, lte) <= 0) &&
    (termRegex === undefined || new RegExp(termRegex, 'u').test(term))
  );
}

/** Strings by their UTF-8 bytes, integers by size. */
export function compare(a, b) {
  if (typeof a === 'string') return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : a > b ? 1 : 0;
}

const colours = ['red', 'green', 'blue', 'grey', 'gold'];

/** Objects for `putMany` with a shared term, a signed integer and two tags each. Another `round` changes the terms. */
export function sampleObjects(count, round = 0) {
  return Array.from({ length: count }, (_, i) => ({
    key: `k${String(i).padStart(4, '0')}`,
    value: { i, round },
    indexes: {
      colour_bin: colours[(i + round) % colours.length],
      size_int: ((i * 7 + round) % 41) - 20,
      tag_bin: [`a${(i + round) % 3}`, `b${(i + round) % 4}`],
    },
  }));
}

/** Writes the objects to the bucket and to a model of it, and returns the model. */
export async function load(bucket, objects, model = new BucketModel()) {
  await bucket.putMany(objects);
  for (const { key, value, indexes } of objects) model.put(key, value, { indexes });
  return model;
}
