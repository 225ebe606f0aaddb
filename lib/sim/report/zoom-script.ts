/** The part of the page's script that zooms the plots, and draws the ticks and the calls that are in view. */
export const ZOOM_SCRIPT = `
const ZOOM_MAX = 4096;
const TICK_PIXELS = 90;
const INSETS = { answered: 7, failed: 5, anomalous: 2 };
const scrollers = all('.scroller');
let zoom = 1;

function draw(tag, attributes, ...children) {
  const shape = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.append(...children);
  return shape;
}

function paintTicks(fromMs, toMs, scale) {
  const power = 10 ** Math.floor(Math.log10(TICK_PIXELS / scale));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((ms) => ms * scale >= TICK_PIXELS);
  for (const ticks of all('.ticks')) {
    const bottom = Number(ticks.dataset.bottom);
    ticks.replaceChildren();
    for (let tick = Math.floor(fromMs / step); tick * step <= toMs; tick++) {
      const x = tick * step * scale;
      const text = Number(((tick * step) / 1000).toFixed(6)) + ' s';
      ticks.append(draw('line', { class: 'rule', x1: x, x2: x, y2: bottom }), draw('text', { x: x + 2, y: bottom + 14 }, text));
    }
  }
}

/** Draws the worst call of each two pixels, so that the size of the page does not depend on the number of calls. */
function paintCalls(fromMs, toMs, scale) {
  const lanes = new Map(all('[data-kind]').map((lane) => [lane.dataset.kind, { lane, spots: new Map() }]));
  for (const call of calls) {
    if (call.endMs < fromMs || call.startMs > toMs) continue;
    const { spots } = lanes.get(call.kind);
    const spot = Math.round((Math.max(call.startMs, fromMs) * scale) / 2);
    if (!(INSETS[spots.get(spot)?.state] <= INSETS[call.state])) spots.set(spot, call);
  }
  for (const { lane, spots } of lanes.values()) {
    const worstLast = [...spots.values()].sort((first, second) => INSETS[second.state] - INSETS[first.state]);
    lane.replaceChildren(...worstLast.map(({ id, heading, state, startMs, endMs }) => {
      const [x, inset] = [startMs * scale, INSETS[state]];
      return draw('a', { href: '#call-' + id, class: state, tabindex: -1 },
        draw('title', {}, '#' + id + ' ' + heading.slice(0, 120)),
        draw('rect', { x, y: inset, width: state === 'answered' ? 2 : 3, height: 24 - 2 * inset }),
        draw('rect', { x, y: 11.5, width: (endMs - startMs) * scale, height: 1 }));
    }));
  }
}

function paintPlots() {
  const { scrollLeft, clientWidth } = scrollers[0];
  const scale = (Math.max(1, clientWidth) * zoom) / data.endMs;
  const inView = [scrollLeft / scale, (scrollLeft + clientWidth) / scale, scale];
  paintTicks(...inView);
  paintCalls(...inView);
}

/** Zooms about the chosen call if that is in view, and otherwise about the middle. */
function zoomBy(factor) {
  const { scrollLeft, clientWidth } = scrollers[0];
  const cursor = ((chosen?.startMs ?? -1) / data.endMs) * clientWidth * zoom - scrollLeft;
  const anchor = cursor >= 0 && cursor <= clientWidth ? cursor : clientWidth / 2;
  const share = (scrollLeft + anchor) / (clientWidth * zoom);
  zoom = Math.min(ZOOM_MAX, Math.max(1, zoom * factor));
  for (const scroller of scrollers) {
    scroller.firstElementChild.style.width = 100 * zoom + '%';
    scroller.scrollLeft = share * clientWidth * zoom - anchor;
  }
  paintPlots();
}

function moveCursor(ms) {
  for (const cursor of all('.cursor')) {
    for (const end of ['x1', 'x2']) cursor.setAttribute(end, (100 * ms) / data.endMs + '%');
    cursor.removeAttribute('visibility');
  }
  const { scrollLeft, clientWidth } = scrollers[0];
  const x = (ms / data.endMs) * clientWidth * zoom;
  if (x < scrollLeft || x > scrollLeft + clientWidth) scrollers[0].scrollLeft = x - clientWidth / 2;
}

for (const scroller of scrollers) {
  scroller.addEventListener('scroll', () => {
    for (const other of scrollers) other.scrollLeft = scroller.scrollLeft;
    if (scroller === scrollers[0]) paintPlots();
  });
}
one('zoom-in').addEventListener('click', () => zoomBy(4));
one('zoom-out').addEventListener('click', () => zoomBy(1 / 4));
addEventListener('resize', paintPlots);
paintPlots();
`;
