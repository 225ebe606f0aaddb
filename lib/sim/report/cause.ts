// The part that a failed run's report leads with: what went wrong, what should have happened, and which steps cause it.
import type { Call } from '../checker/validate.js';
import type { Anomaly } from '../history.js';
import type { Run, Shrunk } from '../types.js';
import { type Fragment, type Markup, markup } from './markup.js';
import type { RunView } from './view.js';
import { clip, count, fieldsOf, headingOf, visible } from './words.js';

const CALLS_MAX = 4;
/** The fields that hold a read's answer, or what a write stored. */
const TELLING = /^(siblings|rows|count|counts|groups|copies|value|indexes|update|outcome|changes|transaction)\b/;

function renderCall(call: Call): Markup {
  const told = fieldsOf(call)
    .filter(([name]) => TELLING.test(name))
    .map(([name, text]) => `${name}: ${clip(text, 240)}`);
  return markup`<p class="code"><a href="#call-${call.id}">#${call.id} ${clip(headingOf(call), 300)}</a>\n${told.join('\n')}</p>`;
}

/** These anomalies are not wrong answers. */
const OF_THE_CLUSTER = new Set<Anomaly['kind']>(['unavailable', 'leftover', 'broken-promise']);

function renderAnomaly({ kind, message, calls: ids }: Anomaly, { calls }: RunView): Markup {
  if (OF_THE_CLUSTER.has(kind)) return markup`<dt>The cluster misbehaved</dt><dd>${clip(visible(message), 2000)}</dd>`;
  const [wrong, ...others] = ids.slice(0, CALLS_MAX).flatMap((id) => calls.find((call) => call.id === id) ?? []);
  return markup`${wrong && markup`<dt>The wrong answer</dt><dd id="wrong">${renderCall(wrong)}</dd>`}
    <dt>What it should have been</dt><dd id="expected"><p>${clip(visible(message), 2000)}</p>${others.map(renderCall)}</dd>`;
}

function renderSteps({ steps, run, command }: Shrunk, anomaly: Anomaly | undefined): Markup {
  const title =
    steps.length === 1 ? 'One step is enough to cause it' : `${count(steps.length)} steps are enough to cause it`;
  const gives = run.thrown ?? run.anomalies.find(({ kind }) => kind === anomaly?.kind)?.message ?? '';
  return markup`<dt>${steps.length === 0 ? 'It needs no fault' : title}</dt><dd>
    <ol id="steps" class="code" tabindex="0">${steps.map((step) => markup`<li>${visible(step)}</li>`)}</ol>
    <p><small>By themselves they give: ${clip(visible(gives), 600)}</small></p>
    <p class="code" id="shrunk-command">${command}</p></dd>`;
}

export function renderCause(
  { thrown, anomalies: [anomaly] }: Run,
  view: RunView,
  shrunk: Shrunk | undefined,
): Fragment {
  if (thrown === undefined && !anomaly) return false;
  const error = thrown?.split('\n').map(visible).join('\n');
  return markup`<section id="cause"><h2>What went wrong</h2><dl>
    ${error !== undefined && markup`<dt>The scenario threw</dt><dd class="code" id="thrown">${clip(error, 4000)}</dd>`}
    ${anomaly && renderAnomaly(anomaly, view)}${shrunk && renderSteps(shrunk, anomaly)}</dl></section>`;
}
