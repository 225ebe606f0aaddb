import { createHash } from 'node:crypto';
import { invalidArgument, show } from '../../util/errors.js';
import type { Anomaly } from '../history.js';
import type { Run, Shrunk } from '../types.js';
import { renderCause } from './cause.js';
import { renderCharts } from './charts.js';
import { type Fragment, embedJson, Markup, markup } from './markup.js';
import { pageData } from './page-data.js';
import { renderRing } from './ring.js';
import { SCRIPT } from './script.js';
import { STYLE } from './style.js';
import { renderTimeline } from './timeline.js';
import { type RunView, viewOf } from './view.js';
import { clip, count, describe, describeEvent, duration, visible } from './words.js';

const ANOMALIES_MAX = 500;
const LINKS_MAX = 30;

const TIMELINE_LEGEND = {
  fault: 'fault',
  idle: 'fault that hit nothing',
  down: 'node down',
  transfer: 'transfer',
  ring: 'ring or store event',
  answered: 'answered',
  failed: 'failed',
  anomalous: 'anomaly',
};
const ZOOM = markup`<span><button id="zoom-in">Zoom in</button> <button id="zoom-out">Zoom out</button></span>`;
const CHARTS_LEGEND = { answered: 'answered', failed: 'failed', median: 'median latency', slowest: 'slowest call' };

/**
 * One HTML page that shows a run. It loads nothing, and runs no script but its own. Given what `shrink` or `explore` made
 * of the run, it names the steps that cause the failure.
 */
export function renderReport(run: Run, shrunk?: Shrunk): string {
  if (!Array.isArray(run?.history) || !Array.isArray(run.anomalies))
    throw invalidArgument(`renderReport takes a run, as simulate resolves to, not ${show(run)}`);
  if (shrunk !== undefined && !Array.isArray(shrunk?.steps))
    throw invalidArgument(`renderReport takes what shrink or explore resolves to, not ${show(shrunk)}`);
  const view = viewOf(run);
  const sources = `style-src ${hashOf(STYLE)}; script-src ${hashOf(SCRIPT)}`;
  return markup`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; ${sources}; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>ringdex: seed ${run.seed}, ${run.consistency}, ${run.digest.slice(0, 8)}</title><style>${new Markup(STYLE)}</style></head>
<body>${renderHeader(run, view)}
<main><div>
  ${renderCause(run, view, shrunk)}
  ${renderAnomalies(run.anomalies, view)}
  ${section('Timeline', [ZOOM, legend(TIMELINE_LEGEND)], renderTimeline(view))}
  ${section('Availability and latency', legend(CHARTS_LEGEND), renderCharts(view))}
  ${renderEventList(view)}
  ${renderCallList()}
</div><aside>${renderChosenCall(view)}</aside></main>
<script type="application/json" id="data">${embedJson(pageData(view))}</script>
<script>${new Markup(SCRIPT)}</script></body></html>
`.text;
}

function hashOf(source: string): string {
  return `'sha256-${createHash('sha256').update(source).digest('base64')}'`;
}

function section(title: string, beside: Fragment, body: Fragment): Markup {
  return markup`<section><div class="title"><h2>${title}</h2>${beside}</div>${body}</section>`;
}

function legend(names: Record<string, string>): Markup {
  const items = Object.entries(names).map(
    ([style, name]) =>
      markup`<li><svg viewBox="0 0 1 1"><rect class="${style}" width="1" height="1"/></svg>${name}</li>`,
  );
  return markup`<ul class="legend">${items}</ul>`;
}

function renderHeader(
  { seed, consistency, digest, command, thrown, anomalies, counts }: Run,
  { calls, endMs }: RunView,
): Markup {
  const found = anomalies.length;
  const tally = found === 1 ? '1 anomaly' : `${found ? count(found) : 'no'} anomalies`;
  const headline = thrown === undefined ? tally : `the scenario threw, ${tally}`;
  const share = (good: number, bad: number): string => `${count(good)} / ${count(good + bad)}`;
  const totals = Object.entries({
    calls: count(calls.length),
    'writes acknowledged': share(counts.acknowledged, counts.failed),
    'queries answered': share(counts.queriesAnswered, counts.queriesFailed),
    'rows returned': count(counts.rowsReturned),
    'fault hits': count(counts.faultHits),
  });
  return markup`<header><div>
    <h1>ringdex seed ${seed}: <span class="${found || thrown !== undefined ? 'bad' : 'good'}">${headline}</span></h1>
    <p>${consistency} consistency · ${duration(endMs)} of virtual time · digest <span id="digest">${digest}</span></p>
    <p class="code" id="command">${command}</p></div>
    <ul class="totals">${totals.map(([name, figure]) => markup`<li><b>${figure}</b>${name}</li>`)}</ul></header>`;
}

function renderAnomalies(anomalies: readonly Anomaly[], { calls }: RunView): Fragment {
  if (anomalies.length === 0) return false;
  const kinds = new Map(calls.map(({ id, kind }) => [id, kind]));
  const tally = new Map<string, number>();
  for (const { kind } of anomalies) tally.set(kind, (tally.get(kind) ?? 0) + 1);
  const notes = [...tally].map(([kind, times]) => `${count(times)} ${kind}`);
  if (anomalies.length > ANOMALIES_MAX) notes.push(`the first ${ANOMALIES_MAX} are listed`);
  const items = anomalies.slice(0, ANOMALIES_MAX).map(({ kind, message, key, calls: ids, vnodes }) => {
    const links = ids.slice(0, LINKS_MAX).map((id) => markup`<a href="#call-${id}">${kinds.get(id)} #${id}</a>`);
    const facts = [
      ids.length > LINKS_MAX && `and ${count(ids.length - LINKS_MAX)} more calls`,
      key !== undefined && `key ${clip(describe(key), 300)}`,
      vnodes.length > 0 && `vnodes ${clip(vnodes.join(', '), 120)}`,
    ].filter((fact) => fact && !message.includes(fact));
    return markup`<li><b class="bad">${kind}</b><div><p>${clip(visible(message), 2000)}</p>
      ${links} <small>${facts.join(' · ')}</small></div></li>`;
  });
  return section('Anomalies', markup`<small>${notes.join(' · ')}</small>`, markup`<ol id="anomalies">${items}</ol>`);
}

function renderEventList({ events }: RunView): Markup {
  const items = events.map(
    (event, number) =>
      markup`<li id="event-${number}" class="${event.hits === 0 && 'idle'}" tabindex="-1">${describeEvent(event)}</li>`,
  );
  const list = markup`<ol id="events" class="code" tabindex="0" aria-label="Faults and events">${items}</ol>`;
  return section('Faults and events', markup`<small>${count(events.length)}</small>`, list);
}

function renderCallList(): Markup {
  const search = markup`<small id="found"></small>
    <input id="search" type="search" aria-label="Filter the calls" placeholder="Filter: a key, query, failed, #12…">`;
  return section('Calls', search, markup`<div id="calls"></div><button id="more">Show more</button>`);
}

function renderChosenCall(run: RunView): Fragment {
  const buttons = markup`<button id="earlier">Previous query</button><button id="later">Next query</button>`;
  const call = markup`<div aria-live="polite"><p id="heading">None</p><p id="result"></p></div><dl id="fields"></dl>`;
  return [section('Ring and cover', buttons, renderRing(run)), section('Chosen call', false, call)];
}
