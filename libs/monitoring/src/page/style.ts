export const STYLE: string = `
:root {
  color-scheme: light dark;
  --page: #f3f6f8; --card: #fff; --line: #e1e7ec; --text: #14222d; --muted: #5a6b79;
  --first: #0e7c86; --second: #6a5bd6; --good: #14763f; --warn: #a85d00; --bad: #c42b2b;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0c1319; --card: #141e27; --line: #24323e; --text: #e4edf3; --muted: #8fa2b1;
    --first: #3cc7d0; --second: #a398ff; --good: #52d188; --warn: #f2b04c; --bad: #ff7d7d;
  }
}
* { box-sizing: border-box; margin: 0; min-width: 0; }
body {
  background: var(--page); color: var(--text);
  font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums;
}
main { display: grid; gap: 14px; max-width: 1240px; margin: auto; padding: 22px 24px; }
h1 { font-size: 21px; letter-spacing: -.02em; }
h1 span { color: var(--muted); font-weight: 400; }
h2 { font-size: 14px; font-weight: 600; }
code { font: 12px/1.5 ui-monospace, monospace; }
a { color: var(--muted); text-decoration: none; }
a:hover { color: var(--first); }
footer { display: flex; gap: 18px; justify-content: center; font-size: 12px; }

.first, .compacted { --tone: var(--first); }
.second, .sealed { --tone: var(--second); }
.quiet, .open { --tone: var(--muted); }
.good { --tone: var(--good); }
.warn { --tone: var(--warn); }
.bad { --tone: var(--bad); }

#lost { padding: 10px; background: var(--bad); color: var(--card); font-weight: 600; text-align: center; }
#lost:not([hidden]) + main { opacity: .45; filter: grayscale(1); }
.top { display: flex; flex-wrap: wrap; align-items: center; gap: 12px; margin-bottom: 4px; }
.top > svg { width: 32px; height: 32px; }
.top > p { margin-left: auto; color: var(--muted); font-size: 13px; }
.pill {
  display: inline-flex; align-items: center; gap: 7px; padding: 2px 11px; border-radius: 99px;
  color: var(--tone); background: color-mix(in srgb, var(--tone) 13%, transparent);
  font-size: 12.5px; font-weight: 600; white-space: nowrap;
}
.pill::before, .legend dt::before {
  content: ""; display: inline-block; width: 8px; height: 8px; border-radius: 50%; background: var(--tone);
}
.verdict { margin-left: 6px; padding: 5px 14px; font-size: 13.5px; }
nav { display: flex; flex-wrap: wrap; gap: 6px; }
nav a { padding: 3px 13px; border: 1px solid var(--line); border-radius: 99px; background: var(--card); }
nav a[aria-current="true"] { border-color: var(--first); color: var(--first); font-weight: 600; }

.tiles, .pair, .stack { display: grid; gap: 14px; }
.tiles { grid-template-columns: repeat(4, 1fr); }
.pair { grid-template-columns: 1fr 1fr; }
.pair.wide { grid-template-columns: 5fr 3fr; }
.stack { grid-template-rows: auto 1fr; }
@media (max-width: 860px) {
  main { padding: 16px 12px; }
  .tiles { grid-template-columns: 1fr 1fr; }
  .pair, .pair.wide { grid-template-columns: 1fr; }
}
.tile, .card { padding: 15px 18px; border: 1px solid var(--line); border-radius: 12px; background: var(--card); }
.tile h2 { color: var(--muted); font-size: 13px; font-weight: 500; }
.tile strong { font-size: 28px; font-weight: 650; letter-spacing: -.02em; overflow-wrap: anywhere; }
.tile p, .card header p, .empty { color: var(--muted); font-size: 12.5px; }
.card header { display: flex; align-items: baseline; justify-content: space-between; gap: 12px; margin-bottom: 12px; }

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th { padding: 0 10px 6px; color: var(--muted); font-size: 12px; font-weight: 500; }
td { padding: 7px 10px; border-top: 1px solid var(--line); font-size: 13px; vertical-align: baseline; }
tr:last-child td { padding-bottom: 0; }
th, td { text-align: left; white-space: nowrap; }
tr > :first-child { padding-left: 0; }
tr > :last-child { padding-right: 0; }
.figure { text-align: right; }
.name { min-width: 220px; max-width: 460px; white-space: normal; overflow-wrap: anywhere; }
.name b { font-size: 14px; }
.name code, .why small { display: block; color: var(--muted); }
.why { margin: 6px 0 2px; padding-left: 10px; border-left: 3px solid var(--warn); }
tr:has(.bad) .why { border-color: var(--bad); }
.why small { font-size: 12px; }

.chart-space { height: 160px; }
.empty.chart-space { display: grid; place-items: center; }
.chart { display: grid; grid-template: minmax(0, 1fr) auto / auto 1fr; gap: 8px 10px; color: var(--muted); font-size: 11px; }
.chart svg { width: 100%; height: 100%; overflow: visible; }
.chart svg * { vector-effect: non-scaling-stroke; }
.chart .grid { stroke: var(--line); }
.chart polygon { fill: var(--tone); opacity: .13; }
.chart polyline { fill: none; stroke: var(--tone); stroke-width: 2; stroke-linejoin: round; }
.values, .times { display: flex; justify-content: space-between; }
.values { flex-direction: column; margin: -8px 0; text-align: right; }
.times { grid-column: 2; }

.meter { display: block; width: 100%; height: 10px; border-radius: 5px; background: var(--line); }
.meter rect { fill: var(--tone); }
.legend { display: grid; grid-template-columns: repeat(3, 1fr); margin-top: 12px; }
.legend dt { color: var(--muted); font-size: 12.5px; }
.legend dt::before { margin-right: 6px; }
.legend dd { font-size: 20px; font-weight: 650; }
.reasons { display: grid; gap: 9px; }
.reasons div { display: grid; grid-template-columns: 1fr auto; gap: 2px; }
.reasons dd { font-weight: 600; }
.reasons .meter { grid-column: span 2; height: 5px; }
`;
