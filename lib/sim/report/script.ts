import { ZOOM_SCRIPT } from './zoom-script.js';

/** The page's script. It keeps the chosen call in the URL's fragment, so that Back works, and writes only text. */
export const SCRIPT = `
const LISTED_STEP = 200;
const FIELD_SHOWN_MAX = 300;
const one = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const make = (tag, textContent, more) => Object.assign(document.createElement(tag), { textContent }, more);
const data = JSON.parse(one('data').textContent);
const calls = data.calls.map(([id, kind, heading, result, state, hasFailed, startMs, endMs, ring, vnodes, fields]) =>
  ({ id, kind, heading, result, state, hasFailed, startMs, endMs, ring, vnodes, fields }));
let chosen;
let found = [];
${ZOOM_SCRIPT}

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

function renderField(text) {
  if (text.length <= FIELD_SHOWN_MAX) return make('dd', text);
  const [field, details] = [make('dd', ''), make('details', text)];
  details.prepend(make('summary', text.slice(0, FIELD_SHOWN_MAX / 2) + '…'));
  field.append(details);
  return field;
}

function choose() {
  const id = Number(/^#call-(\\d+)$/.exec(location.hash)?.[1] ?? chosen?.id ?? data.first);
  const call = calls.find((other) => other.id === id);
  if (!call) return;
  chosen = call;
  one('heading').textContent = '#' + id + ' ' + call.heading;
  Object.assign(one('result'), { textContent: call.result, className: call.state });
  one('fields').replaceChildren(...call.fields.flatMap(([name, text]) => [make('dt', name), renderField(text)]));
  moveCursor(call.startMs);
  paintRing(call);
  markLinks();
}

/** These words ask for a state. As text, "failed" would also match a CONDITION_FAILED, which is an answer. */
const STATES = new Map([
  ['failed', (call) => call.hasFailed],
  ['answered', (call) => !call.hasFailed],
  ['anomalous', (call) => call.state === 'anomalous'],
]);

function list() {
  const words = one('search').value.toLowerCase().split(' ').filter(Boolean);
  found = calls.filter((call) => {
    const text = ('#' + call.id + ' ' + call.heading + ' ' + call.result).toLowerCase();
    return words.every((word) => STATES.get(word)?.(call) ?? text.includes(word));
  });
  one('calls').replaceChildren();
  listMore(LISTED_STEP);
}

/** Returns the first link that it adds. */
function listMore(count) {
  const from = one('calls').childElementCount;
  for (const { id, heading, result, state } of found.slice(from, from + count)) {
    const link = make('a', '', { href: '#call-' + id });
    link.append(make('b', '#' + id), make('span', heading), make('small', result, { className: state }));
    one('calls').append(link);
  }
  const listed = one('calls').childElementCount;
  one('more').hidden = listed === found.length;
  one('found').textContent = (listed < found.length ? 'the first ' + listed.toLocaleString('en-US') + ' of ' : '') + found.length.toLocaleString('en-US');
  markLinks();
  return one('calls').children[from];
}

function stepQuery(way) {
  const from = calls.indexOf(chosen);
  const isNext = (call, place) => (place - from) * way > 0 && call.kind === 'query';
  const next = way > 0 ? calls.find(isNext) : calls.findLast(isNext);
  if (next) location.hash = 'call-' + next.id;
}

addEventListener('hashchange', () => {
  choose();
  if (location.hash.startsWith('#call-')) one('heading').scrollIntoView({ block: 'nearest' });
});
one('search').addEventListener('input', list);
one('more').addEventListener('click', () => listMore(Math.max(LISTED_STEP, one('calls').childElementCount))?.focus());
one('earlier').addEventListener('click', () => stepQuery(-1));
one('later').addEventListener('click', () => stepQuery(1));
list();
choose();
`;
