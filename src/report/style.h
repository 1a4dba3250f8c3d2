#pragma once

#include <string_view>

namespace kiln::report {

// Bars are borders and SVG, because browsers leave backgrounds out of print.
constexpr std::string_view kStyle = R"(
:root { --paper: #fff; --ink: #1c2128; --faint: #59636e; --rule: #d8dde3; --bar: #4a7fc1; --good: #17733a; --bad: #c0271d;
  --wash: #fdf0ee; }
@media screen and (prefers-color-scheme: dark) {
  :root { --paper: #14171c; --ink: #e3e7ec; --faint: #9aa4b0; --rule: #343b45; --bar: #6699d8; --good: #5cc97e;
    --bad: #ff8578; --wash: #33201f; color-scheme: dark; }
}
body { max-width: 62rem; margin: 0 auto; padding: 1.5rem 1rem; background: var(--paper); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.6rem; line-height: 1.25; }
h2 { margin: 2.2rem 0 .3rem; font-size: 1.2rem; }
h3 { margin: 1.3rem 0 .2rem; font-size: 1rem; }
h2, h3, h2 + p, h3 + p, summary { break-after: avoid; }
p, ul { margin: .3rem 0; }
header { margin-bottom: 1rem; padding-left: .9rem; border-left: .35rem solid var(--bar); }
header.good { border-color: var(--good); }
header.bad { border-color: var(--bad); }
.good h1, td.good { color: var(--good); }
.bad h1, td.bad, .mark { color: var(--bad); }
.mark { font-weight: 600; }
small, footer, thead, .note, .axis, .ends { color: var(--faint); }
small { display: block; font-size: .8rem; }
footer { margin-top: 2.5rem; font-size: .8rem; }
a { color: inherit; }
summary { margin-top: .8rem; cursor: pointer; font-weight: 600; }

table { width: 100%; margin: .7rem 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .5rem; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: top; }
th { font-size: .85rem; overflow-wrap: normal; }
#measures, #outputs table { max-width: 38rem; }
tr, figure, .picture { break-inside: avoid; }
.number { width: 1%; text-align: right; white-space: nowrap; }
.key { width: 7rem; color: var(--faint); overflow-wrap: normal; }
.gauge { width: 26%; vertical-align: middle; }
.gauge div { border-top: .6rem solid var(--bar); }
tr.marked { background: var(--wash); }
tr.marked .gauge div { border-color: var(--bad); }
tr:target { outline: 2px solid var(--bar); }

figure { margin: 0; }
.chart { display: grid; grid-template-columns: auto minmax(0, 1fr); gap: .3rem .4rem; margin: 1.2rem 0 .6rem;
  font-size: .75rem; }
.chart svg { width: 100%; height: 10rem; fill: var(--bar); }
.chart .marked { fill: var(--bad); }
.chart line { stroke: var(--rule); vector-effect: non-scaling-stroke; }
.chart line.marked { stroke: var(--bad); stroke-width: 1.5; stroke-dasharray: 4 3; }
.axis, .ends { display: flex; justify-content: space-between; white-space: nowrap; }
.axis { flex-direction: column-reverse; text-align: right; line-height: 0; }
.ends { grid-column: 2; }

.sides { display: flex; gap: .6rem; margin-top: .4rem; }
.sides figure { flex: 1; min-width: 0; }
.sides img { display: block; max-width: 100%; max-height: 32rem; margin-bottom: .2rem; }
figcaption { font-size: .85rem; }

@media (max-width: 34rem) {
  body { font-size: 14px; }
  th, td { padding: .3rem .25rem; }
  .key { width: 1%; }
  .gauge { width: 12%; }
  .sides { flex-direction: column; }
  .sides figure { flex: none; }
}
@media print {
  body { max-width: none; padding: 0; font-size: 10pt; }
  .sides img { max-height: 9.5cm; }
  details:not([open]) { display: none; }
}
)";

}  // namespace kiln::report
