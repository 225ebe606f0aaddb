import type { Call } from '../checker/validate.js';
import { hasFailed } from '../errors.js';
import { xOf } from './figures.js';
import { colorOf, type RunView } from './view.js';
import { clip, duration, fieldsOf, headingOf } from './words.js';

/** The page's script. It keeps the chosen call in the URL's fragment, so that Back works, and writes only text. */
export const SCRIPT = `
const LISTED_MAX = 200;
const one = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const make = (tag, textContent, more) => Object.assign(document.createElement(tag), { textContent }, more);
const data = JSON.parse(one('data').textContent);
const calls = data.calls.map(([id, heading, result, state, x, ring, vnodes, fields]) =>
  ({ id, heading, result, state, x, ring, vnodes, fields }));
let chosen;

function paintRing({ ring, vnodes }) {
  const owners = data.rings[ring] ?? [];
  const asked = new Set(vnodes);
  one('ring').classList.toggle('covered', vnodes !== null);
  all('[data-vnode]').forEach((path, vnode) => {
    const { name, color } = data.nodes[owners[vnode]];
    path.setAttribute('fill', color);
    path.classList.toggle('asked', asked.has(vnode));
    path.firstChild.textContent = 'vnode ' + vnode + ' on ' + name;
  });
  all('[data-node]').forEach((item, node) => {
    const owned = owners.flatMap((owner, vnode) => (owner === node ? [vnode] : []));
    item.hidden = owned.length === 0;
    item.lastChild.textContent = (vnodes ? owned.filter((vnode) => asked.has(vnode)).length + ' of ' : '') + owned.length;
  });
  one('cover').textContent = (vnodes ? asked.size + ' of ' : '') + owners.length;
  one('cover-note').textContent = vnodes ? 'vnodes asked' : 'vnodes';
}

function markLinks() {
  for (const link of all('a[href^="#call-"]')) link.classList.toggle('chosen', link.getAttribute('href') === '#call-' + chosen?.id);
}

function choose() {
  const id = Number(/^#call-(\\d+)$/.exec(location.hash)?.[1] ?? data.first);
  const call = calls.find((other) => other.id === id);
  if (!call) return;
  chosen = call;
  one('heading').textContent = '#' + id + ' ' + call.heading;
  Object.assign(one('result'), { textContent: call.result, className: call.state });
  one('fields').replaceChildren(...call.fields.flatMap(([name, text]) => [make('dt', name), make('dd', text)]));
  for (const cursor of all('.cursor')) {
    cursor.setAttribute('transform', 'translate(' + call.x + ')');
    cursor.removeAttribute('visibility');
  }
  paintRing(call);
  markLinks();
}

function list() {
  const words = one('search').value.toLowerCase().split(' ').filter(Boolean);
  const found = calls.filter(({ id, heading, result, state }) => {
    const text = ('#' + id + ' ' + heading + ' ' + result + ' ' + state).toLowerCase();
    return words.every((word) => text.includes(word));
  });
  one('calls').replaceChildren(...found.slice(0, LISTED_MAX).map(({ id, heading, result, state }) => {
    const link = make('a', '', { href: '#call-' + id });
    link.append(make('b', '#' + id), make('span', heading), make('small', result, { className: state }));
    return link;
  }));
  one('found').textContent = (found.length > LISTED_MAX ? 'the first ' + LISTED_MAX + ' of ' : '') + found.length.toLocaleString('en-US');
  markLinks();
}

function stepQuery(way) {
  const from = calls.indexOf(chosen);
  const isNext = (call, place) => (place - from) * way > 0 && call.heading.startsWith('query ');
  const next = way > 0 ? calls.find(isNext) : calls.findLast(isNext);
  if (next) location.hash = 'call-' + next.id;
}

addEventListener('hashchange', () => {
  choose();
  one('heading').scrollIntoView({ block: 'nearest' });
});
one('search').addEventListener('input', list);
one('earlier').addEventListener('click', () => stepQuery(-1));
one('later').addEventListener('click', () => stepQuery(1));
list();
choose();
`;

/** Limits on the characters shown of a field. A longer run gives each call fewer, unless an anomaly involves it. */
const FIELD_LENGTH = { min: 80, max: 20_000, run: 8_000_000 };

/** A call as a tuple, since field names would be a third of a long run's file. `SCRIPT` unpacks it in this order. */
type PageCall = readonly [
  id: number,
  heading: string,
  result: string,
  state: 'answered' | 'failed' | 'anomalous',
  x: number,
  ring: number,
  vnodes: readonly number[] | null,
  fields: readonly (readonly [name: string, text: string])[],
];

export interface PageData {
  readonly nodes: readonly { readonly name: string; readonly color: string }[];
  readonly rings: readonly (readonly number[])[];
  readonly calls: readonly PageCall[];
  /** The call that is chosen at first. */
  readonly first: number | undefined;
}

function vnodesOf(call: Call): readonly number[] | null {
  if (call.kind === 'inspect') return call.copies.map(({ vnode }) => vnode);
  return ('vnodes' in call && call.vnodes) || null;
}

/** All that the page's script shows, as finished text. */
export function pageData({ calls, nodes, rings, endMs: runEndMs, anomalous, involved }: RunView): PageData {
  const share = Math.min(FIELD_LENGTH.max, Math.max(FIELD_LENGTH.min, FIELD_LENGTH.run / calls.length));
  const pack = (call: Call): PageCall => {
    const { id, startMs = 0, endMs = startMs } = call;
    const length = involved.has(id) ? FIELD_LENGTH.max : share;
    // A query that planned again was answered by the ring as it stood at the end.
    const ring = rings.findLastIndex(({ fromMs }) => fromMs <= endMs);
    return [
      id,
      clip(headingOf(call), Math.max(length, 300)),
      `at ${(startMs / 1000).toFixed(3)} s, ${call.error ?? 'answered'} in ${duration(endMs - startMs)}`,
      anomalous.has(id) ? 'anomalous' : hasFailed(call) ? 'failed' : 'answered',
      Math.round(xOf(startMs, runEndMs)),
      Math.max(0, ring),
      vnodesOf(call),
      fieldsOf(call, length),
    ];
  };
  return {
    nodes: nodes.map((name, position) => ({ name, color: colorOf(position) })),
    rings: rings.map(({ owners }) => owners),
    calls: calls.map(pack),
    first: [...anomalous][0] ?? (calls.find((call) => call.kind === 'query' && call.vnodes) ?? calls[0])?.id,
  };
}
