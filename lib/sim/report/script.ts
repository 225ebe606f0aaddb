/** Chooses a call, by the address's fragment so that Back works. It reads `PageData`, and writes only text. */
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
