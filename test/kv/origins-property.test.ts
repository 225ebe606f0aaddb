// Handles with and without functions, given terms, declared indexes, failed builds and drops, against a naive model.
import { expect, test } from 'vitest';
import { scene } from './scene.js';

const KEYS = ['a', 'b', 'c', 'd'];
const FUNCTIONS = {
  open_int: (value) => (value.open ? { open_int: value.n } : {}),
  twice_int: (value) => ({ twice_int: value.m * 2 }),
};
/** The fields that puts give terms in, and that may be declared on these paths. */
const DECLARABLE = { n_int: { path: 'n' }, m_int: { path: 'm', unique: true } };
const FIELDS = [...Object.keys(FUNCTIONS), ...Object.keys(DECLARABLE)];
/** No path yields this term. */
const STRAY = 99;

/** Each object is its value, the terms that were given, and the fields whose functions have run on it. */
class Model {
  objects = new Map();
  states = {};

  termsOf({ value, given, functions }, field) {
    if (field in FUNCTIONS) return functions.includes(field) ? Object.values(FUNCTIONS[field](value)) : [];
    if (this.states[field] === 'ready') return [value[DECLARABLE[field].path]];
    return field in given ? [given[field]] : [];
  }

  rows(field) {
    return [...this.objects]
      .flatMap(([key, object]) => this.termsOf(object, field).map((term) => ({ term, key })))
      .sort((one, other) => one.term - other.term || one.key.localeCompare(other.key));
  }

  isTaken(key, { m }) {
    return this.states.m_int === 'ready' && [...this.objects].some(([other, it]) => other !== key && it.value.m === m);
  }

  /** Each write returns a pattern for its refusal, or nothing if it must succeed. */
  put(key, handle, value, given) {
    const stray = Object.keys(given).find((field) => this.states[field] === 'ready' && given[field] === STRAY);
    if (stray) return /is declared on/;
    if (this.isTaken(key, value)) return /m_int/;
    this.objects.set(key, { value, given, functions: handle ? [handle] : [] });
  }

  /** An update, or a put of the entries that were read. */
  change(key, handle, value) {
    const old = this.objects.get(key);
    const others = old.functions.filter((field) => field !== handle && this.termsOf(old, field).length > 0);
    if (others.length > 0 && JSON.stringify(value) !== JSON.stringify(old.value)) return new RegExp(others.join('|'));
    if (this.isTaken(key, value)) return /m_int/;
    const stands = ([field, term]) => this.states[field] !== 'ready' || value[DECLARABLE[field].path] === term;
    const given = Object.fromEntries(Object.entries(old.given).filter(stands));
    this.objects.set(key, { value, given, functions: handle ? [...others, handle] : others });
  }

  build(field) {
    if (this.states[field] === 'ready') return undefined;
    const { path, unique } = DECLARABLE[field];
    const objects = [...this.objects.values()];
    const erases = objects.some(({ value, given }) => field in given && given[field] !== value[path]);
    const repeats = unique && new Set(objects.map(({ value }) => value[path])).size < objects.length;
    const hasTerms = objects.some(({ given }) => field in given);
    this.states[field] = erases || repeats ? (hasTerms ? 'as it was' : 'unreadable') : 'ready';
    return erases || repeats ? /createIndex failed/ : undefined;
  }
}

async function play(seed, tally) {
  let state = seed * 7919;
  const below = (count) => Math.floor(((state = (state * 48271) % 2147483647) / 2147483647) * count);
  const pick = (items) => items[below(items.length)];
  const { cluster, bucket } = await scene({ seed, nodes: 3 });
  const model = new Model();
  const steps = [];

  async function step(kind, details, refusal, act) {
    steps.push(`${kind} ${JSON.stringify(details)}`);
    const error = await act().then(
      () => undefined,
      (thrown) => thrown,
    );
    const story = `seed ${seed}\n${steps.join('\n')}\n`;
    if (refusal) expect(error?.message, story).toMatch(refusal);
    else expect(error, story).toBeUndefined();
    tally.add(`${kind} ${refusal ? 'refused' : 'done'}`);
    for (const field of FIELDS) {
      const answer = bucket.query({ index: field }).then(({ rows }) => rows);
      if (model.states[field] === 'unreadable') await expect(answer, story).rejects.toThrow(/failed to build/);
      else expect(await answer, `${story}${field}`).toEqual(model.rows(field));
      tally.add(model.states[field]);
    }
  }

  for (let count = 0; count < 60; count++) {
    const [key, field, name] = [
      pick(KEYS),
      pick(Object.keys(DECLARABLE)),
      pick([undefined, ...Object.keys(FUNCTIONS)]),
    ];
    const handle = cluster.bucket('things', { indexes: FUNCTIONS[name] });
    const old = model.objects.get(key)?.value;
    const value = old && below(5) === 0 ? old : { n: below(3), m: below(6), open: below(2) === 0 };
    const kind = pick([
      'put',
      'put',
      'put',
      'rewrite',
      'rewrite',
      'update',
      'update',
      'build',
      'build',
      'drop',
      'delete',
    ]);
    if (kind === 'build') {
      await step(kind, field, model.build(field), () => bucket.createIndex(field, DECLARABLE[field]));
    } else if (kind === 'drop') {
      delete model.states[field];
      await step(kind, field, undefined, () => bucket.dropIndex(field));
    } else if (kind === 'delete') {
      model.objects.delete(key);
      await step(kind, key, undefined, () => handle.delete(key));
    } else if (kind === 'put' || !old) {
      const indexes = below(2) ? {} : { [field]: below(4) ? value[DECLARABLE[field].path] : STRAY };
      const refusal = model.put(key, name, value, indexes);
      await step('put', [key, name, value, indexes], refusal, () => handle.put(key, value, { indexes }));
    } else {
      const { indexes, context } = await handle.get(key);
      await step(kind, [key, name, value], model.change(key, name, value), () =>
        kind === 'update'
          ? handle.update(key, { $set: value })
          : handle.put(key, value, { indexes, ifUnchanged: context }),
      );
    }
  }
  await cluster.close();
}

test('after every step, each index equals the model', async () => {
  const tally = new Set();
  for (let seed = 1; seed <= Number(process.env.SEEDS ?? 30); seed++) await play(seed, tally);
  const outcomes = ['put', 'rewrite', 'update', 'build'].flatMap((kind) => [`${kind} done`, `${kind} refused`]);
  expect([...tally]).toEqual(expect.arrayContaining([...outcomes, 'ready', 'as it was', 'unreadable']));
});
