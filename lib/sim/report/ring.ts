// The report's figure of the ring.
import { type Markup, markup } from './markup.js';
import { colorOf, type RunView } from './view.js';

const OUTER = 100;
const INNER = 70;
const LABELS_MAX = 32;

function pointAt(turns: number, radius: number): [x: number, y: number] {
  return [radius * Math.sin(2 * Math.PI * turns), -radius * Math.cos(2 * Math.PI * turns)];
}

function renderVnode(vnode: number, size: number, owner: number): Markup {
  const gap = Math.min(0.002, 0.1 / size);
  const [from, to] = [vnode / size + gap, (vnode + 1) / size - gap];
  const at = (turns: number, radius: number): string =>
    pointAt(turns, radius)
      .map((coordinate) => coordinate.toFixed(2))
      .join(' ');
  const outer = `M${at(from, OUTER)}A${OUTER} ${OUTER} 0 0 1 ${at(to, OUTER)}`;
  const inner = `L${at(to, INNER)}A${INNER} ${INNER} 0 0 0 ${at(from, INNER)}Z`;
  const [x, y] = pointAt((vnode + 0.5) / size, OUTER + 10);
  const isLabelled = vnode % Math.ceil(size / LABELS_MAX) === 0;
  return markup`<path data-vnode="${vnode}" d="${outer}${inner}" fill="${colorOf(owner)}"><title></title></path>
    ${isLabelled && markup`<text x="${x}" y="${y + 3}">${vnode}</text>`}`;
}

/** The ring as the run began. The page's script repaints it for the chosen call. */
export function renderRing({ rings, nodes }: RunView): Markup {
  const owners = rings[0]?.owners ?? [];
  const legend = nodes.map(
    (node, position) => markup`<li data-node="${position}">
      <svg viewBox="0 0 1 1"><rect width="1" height="1" fill="${colorOf(position)}"/></svg>${node} <small></small></li>`,
  );
  return markup`<div class="ring">
    <svg id="ring" viewBox="-122 -122 244 244" role="img" aria-label="The ring, its owners and the vnodes asked">
      ${owners.map((owner, vnode) => renderVnode(vnode, owners.length, owner))}
      <text id="cover" y="2">${owners.length}</text><text id="cover-note" y="20">vnodes</text>
    </svg>
    <ul id="owners">${legend}</ul>
  </div>`;
}
