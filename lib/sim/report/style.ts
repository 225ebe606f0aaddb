export const STYLE = `
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1c2430; --soft: #5d6878; --line: #e3e6eb;
  --link: #2760b4; --good: #1f7a4d; --bad: #d1293d; --answered: #8fb8a6; --failed: #c9620a; --fault: #f6cd6b;
  --down: #aab2bf; --transfer: #3b74c4; --change: #8f63c2; --mono: ui-monospace, Menlo, Consolas, monospace }
@media (prefers-color-scheme: dark) { :root { --page: #12161c; --card: #1b212a; --ink: #e4e8ee; --soft: #9aa5b5;
  --line: #2d3541; --link: #86b3f7; --good: #5cc792; --bad: #ff6b7b; --answered: #4b7d68; --failed: #f0913f } }
* { box-sizing: border-box }
[hidden] { display: none !important }
body { max-width: 1560px; margin: 0 auto; padding: 20px 24px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif }
h1 { margin: 0; font-size: 22px }
h2 { margin: 0 auto 0 0; font-size: 15px }
p { margin: 4px 0 }
ul, ol { margin: 0; padding: 0; list-style: none }
small, dt, header p { color: var(--soft) }
a { color: var(--link); text-decoration: none }
button, input { padding: 3px 9px; border: 1px solid var(--line); border-radius: 6px; background: var(--page); color: inherit; font: inherit }
button { cursor: pointer; font-size: 12px }
input { width: min(340px, 100%) }
header > div { min-width: 0 } header p { overflow-wrap: anywhere }
header, .title { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; gap: 6px 12px }
.title { margin-bottom: 8px }
.totals { display: flex; flex-wrap: wrap; gap: 6px 26px; font-size: 12px; color: var(--soft) }
.totals b { display: block; font-size: 19px; color: var(--ink) }
.good { color: var(--good) } .bad, .anomalous { color: var(--bad) } .failed { color: var(--failed) }
main { display: grid; grid-template-columns: minmax(0, 1fr) 400px; gap: 0 14px; align-items: start; margin-top: 14px }
section { margin-bottom: 14px; padding: 12px 16px; border: 1px solid var(--line); border-radius: 10px; background: var(--card) }
aside { position: sticky; top: 14px; max-height: calc(100vh - 14px); overflow: auto }
@media (max-width: 1000px) { main { display: block } aside { position: static; max-height: none } }
@media (max-width: 600px) { body { padding: 10px 8px } section { padding: 10px } div.ring { flex-wrap: wrap }
  main #anomalies li, main #calls a { display: block } main #calls span { display: block } }
#anomalies { max-height: 190px; overflow: auto; overflow-wrap: anywhere }
#anomalies li { display: grid; grid-template-columns: 130px minmax(0, 1fr); padding: 6px 0; border-top: 1px solid var(--line) }
#anomalies p { margin: 0 0 3px }
#anomalies a { display: inline-block; margin-right: 4px; padding: 0 6px; border: 1px solid var(--line); border-radius: 5px; font: 12px/1.6 var(--mono) }
#anomalies a.chosen { background: var(--link); color: var(--card) }
.legend { display: flex; flex-wrap: wrap; gap: 2px 12px; font-size: 12px; color: var(--soft) }
.legend svg, #owners svg { width: 10px; height: 10px; margin-right: 5px; border-radius: 2px }
.figure { display: flex } .labels { flex: none }
.scroller { flex: 1; min-width: 0; overflow-x: auto }
.plot { display: block; width: 100% }
svg text { fill: var(--soft); font-size: 11px; pointer-events: none }
.labels text { text-anchor: end } #ring text { text-anchor: middle }
.rule { stroke: var(--line) } .stem { stroke: var(--down) }
.cursor { stroke: var(--ink); stroke-dasharray: 3 3; pointer-events: none }
svg .answered { fill: var(--answered) } svg .failed { fill: var(--failed) } svg .anomalous { fill: var(--bad) }
svg .fault { fill: var(--fault) } svg .down { fill: var(--down) } svg .transfer, svg .median { fill: var(--transfer) }
svg .ring, svg .cluster { fill: var(--change) } svg .slowest { fill: var(--down) } svg .phase { fill: var(--line) }
.phase rect, .fault rect { stroke: var(--card); stroke-width: .6 }
.bar text { fill: var(--ink) } .fault .bar rect, .down .bar rect { fill-opacity: .6 }
svg .idle, svg .idle .bar rect { fill: var(--card); stroke: var(--soft); stroke-dasharray: 2 2 } svg .idle text { stroke: none; fill: var(--soft) }
.legend .idle { stroke-width: .25; stroke-dasharray: .25 }
.code { font: 12px/1.5 var(--mono); white-space: pre-wrap; overflow-wrap: anywhere }
#command, #shrunk-command { user-select: all }
#cause dl, #cause dd { margin: 0; overflow-wrap: anywhere } #cause dt { margin-top: 10px; font-weight: 600 }
#events, #steps { max-height: 260px; overflow: auto } #events .idle { color: var(--soft) } #events :target { background: var(--line) }
summary { cursor: pointer } details[open] summary { height: 1.5em; overflow: hidden; color: var(--soft) }
div.ring { display: flex; align-items: center; gap: 10px }
#ring { flex: none; width: 250px }
#ring text { font-size: 9px } #ring #cover { fill: var(--ink); font-size: 21px; font-weight: 600 } #ring #cover-note { font-size: 12px }
#ring.covered path:not(.asked) { opacity: .22 }
#owners { max-height: 250px; overflow: auto; font-size: 13px }
#heading, #fields dd { font: 12px/1.5 var(--mono); white-space: pre-wrap; overflow-wrap: anywhere }
#heading { font-weight: 600 }
#fields { margin: 0 } #fields dt { margin-top: 8px; font-size: 12px } #fields dd { margin: 0 }
#calls { max-height: 320px; overflow: auto }
#calls a { display: grid; grid-template-columns: 64px minmax(0, 1fr) auto; gap: 8px; padding: 2px 4px; font: 12px/1.6 var(--mono) }
#calls span { overflow: hidden; color: var(--ink); text-overflow: ellipsis; white-space: nowrap }
#calls a:hover, #calls a.chosen { background: var(--line) }
`;
