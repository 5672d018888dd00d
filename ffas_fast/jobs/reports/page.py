"""The saved HTML page, with its dot charts in inline SVG.

Names and numbers are HTML beside the drawing, and positions are percentages, so that text wraps and keeps its size
in any window.
"""

import math
from collections.abc import Iterable

from ffas_fast.jobs.comparison.group_means import GroupMeans
from ffas_fast.jobs.comparison.metric import Metric
from ffas_fast.jobs.comparison.systems import Comparison, format_count
from ffas_fast.jobs.reports.render import escape_html
from ffas_fast.jobs.reports.tables import Overview

_MAX_ROWS = 30
_MAX_STEPS = 4
# Okabe and Ito's colours, with a shape for each so that colour is not the only cue.
_SERIES = (
    ("#0072b2", "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0"),
    ("#d55e00", "M-4-4h8v8h-8z"),
    ("#009e73", "M0-5.5L5.5 0 0 5.5-5.5 0z"),
    ("#cc79a7", "M0-5L5 4H-5z"),
    ("#e69f00", "M0 5L5-4H-5z"),
    ("#56b4e9", "M5 0L-4 5V-5z"),
    ("#888888", "M-5 0L4 5V-5z"),
)
_STYLE = """
:root { color-scheme: light dark; --faint: #8884; --best: #0a84d0; --S: #e69f0055; --D: #e8483f50; --I: #3a9ae055 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
body > div { overflow-x: auto }
h2, summary, figcaption { overflow-wrap: anywhere }
div + div > table:first-child { margin-top: 1.6rem }
h1 { font-size: 1rem; margin: 0; opacity: .75 }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
p { margin: .25rem 0; font-size: .87rem; opacity: .75; overflow-wrap: anywhere }
table { border-collapse: collapse; margin-bottom: .6rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid var(--faint); unicode-bidi: isolate }
th { border-bottom: 2px solid; vertical-align: bottom }
td { white-space: nowrap }
.long { white-space: normal; overflow-wrap: anywhere; min-width: 5em }
td.long { min-width: 9em }
tbody tr:hover { background: #8882 }
@media screen {
  table { display: block; width: fit-content; max-width: 100%; max-height: 42rem; overflow: auto }
  th { position: sticky; top: 0; background: Canvas }
}
summary { cursor: pointer; font-weight: 600; margin: .6rem 0 }
figure { margin: .5rem 0; padding-top: .4rem; border-top: 1px solid var(--faint) }
figcaption { font-size: .87rem; opacity: .75 }
.steps { display: flex; flex-wrap: wrap; gap: .45rem 1px; margin-top: .2rem }
.steps span { white-space: pre; padding: 0 .17em; text-align: center }
.S, .D, .I { border-radius: 3px }
p span { padding: 0 .3em }
.S { background: var(--S) }
.D { background: var(--D) }
.I { background: var(--I) }
p.scope { font-size: 1rem }
p.verdict { font-size: 1.3rem; font-weight: 600; line-height: 1.35; opacity: 1; margin: .6rem 0 1.2rem }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(30rem, 100%), 1fr)); gap: 0 3rem }
.chart:first-child, .chart:has(.legend) { grid-column: 1 / -1 }
.chart figcaption b { font-size: 1rem; margin-right: .4em }
.rows { display: grid; grid-template-columns: fit-content(32%) minmax(8rem, 1fr) fit-content(28%); margin-top: .4rem }
.row { display: contents }
.name, .value { align-self: center; padding: .25rem 0; overflow-wrap: anywhere; unicode-bidi: isolate }
.value { font-variant-numeric: tabular-nums }
.lane { position: relative; min-height: 1.9rem; margin: 0 1.3rem }
.lane > svg { position: absolute; width: 100%; height: 100% }
svg { overflow: visible; fill: currentColor }
svg text { font-size: .75rem; text-anchor: middle; opacity: .75 }
@media (max-width: 30rem) { svg text:nth-child(even) { display: none } }
.tick { stroke: var(--faint) }
.interval { stroke: currentColor; stroke-width: 2 }
.best { color: var(--best); font-weight: 700 }
.best b { padding: 0 .45em; border: 1px solid; border-radius: 1em; font-size: .8rem; white-space: nowrap }
.incomplete circle { fill: Canvas; stroke: currentColor; stroke-width: 1.5 }
.legend { display: flex; flex-wrap: wrap; gap: 0 1rem; overflow-wrap: anywhere }
.legend span > svg { width: 1.2em; height: .8em }
.tracks { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(16rem, 100%), 1fr)); gap: .8rem }
.track { display: grid; align-content: space-between; max-width: 32rem; overflow-wrap: anywhere }
.track img { display: block; height: 8rem }
.track audio { width: 100%; height: 2.2rem }
p.signature { margin-top: 2rem }
"""


def render_page(title: str, body: str, signature: str) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; """
        """style-src 'unsafe-inline'; img-src data:; media-src data:">\n"""
        f"<title>{escape_html(title)}</title>\n<style>{_STYLE}</style>\n</head>\n"
        f"<body>\n<h1>{escape_html(title)}</h1>\n{body}\n"
        f'<p class="signature">{escape_html(signature)}</p>\n</body>\n</html>'
    )


def render_overview(overview: Overview) -> str:
    """The first chart gets the page's full width."""
    charts = "\n".join(
        [*map(_render_interval_chart, overview.comparisons), *map(_render_group_chart, overview.groups[:1])]
    )
    return (
        f'<p class="scope">{escape_html(overview.scope)}</p>\n<p class="verdict">{escape_html(overview.verdict)}</p>\n'
        f'<div class="charts">\n{charts}\n</div>'
    )


class _Axis:
    """A linear scale between round numbers."""

    def __init__(self, values: Iterable[float], metric: Metric) -> None:
        finite = [value for value in values if math.isfinite(value)] or [0.0, 1.0]
        low, high = min(finite), max(finite)
        span = high - low if high - low > 1e-9 * abs(high) else abs(high) or 1.0
        power = 10.0 ** math.floor(math.log10(span / _MAX_STEPS))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= span / _MAX_STEPS)
        first = math.floor(low / step)
        self._ticks = [index * step for index in range(first, max(math.ceil(high / step), first + 1) + 1)]
        self._is_percent = metric.is_rate

    def compute_position(self, value: float) -> str:
        share = (value - self._ticks[0]) / (self._ticks[-1] - self._ticks[0])
        return f"{100 * min(max(share, 0), 1):.2f}%"

    def render_lane(self, marks: str) -> str:
        lines = "".join(
            f'<line class="tick" x1="{x}" x2="{x}" y2="100%"/>' for x in map(self.compute_position, self._ticks)
        )
        return f'<div class="lane"><svg aria-hidden="true">{lines}{marks}</svg></div>'

    def render_labels(self) -> str:
        texts = (f"{100 * tick:g}%" if self._is_percent else f"{tick:g}" for tick in self._ticks)
        labels = "".join(
            f'<text x="{self.compute_position(tick)}" y="14">{text}</text>'
            for tick, text in zip(self._ticks, texts, strict=True)
        )
        return f'<div></div><div class="lane"><svg aria-hidden="true">{labels}</svg></div><div></div>'


def _render_interval_chart(comparison: Comparison) -> str:
    """A row for each system, with its value, its interval and a mark if it is the best."""
    names, results, notes = list(comparison.results), comparison.results, []
    if len(names) > _MAX_ROWS:
        notes.append(f"Showing {_MAX_ROWS} of {len(names):,}.")
        names = list(dict.fromkeys([*comparison.ranked, *names]))[:_MAX_ROWS]
    bounds = [bound for name in names for bound in results[name].interval or ()]
    # Without intervals to give a sense of scale, a tight axis would make any gap look large.
    axis = _Axis([*(results[name].value for name in names), *(bounds or [0.0])], comparison.metric)
    rows = "".join(_render_interval_row(comparison, name, axis) for name in names)
    notes += [f"Lines are {comparison.interval_heading}s."] * bool(bounds)
    return _render_figure(comparison.metric.title, comparison.metric, notes, "", rows + axis.render_labels())


def _render_interval_row(comparison: Comparison, name: str, axis: _Axis) -> str:
    result, is_best, marks = comparison.results[name], name in comparison.best, ""
    if result.interval and math.isfinite(result.value):
        low, high = map(axis.compute_position, result.interval)
        marks += f'<line class="interval" x1="{low}" x2="{high}" y1="50%" y2="50%"/>'
    if math.isfinite(result.value):
        marks += f'<circle cx="{axis.compute_position(result.value)}" cy="50%" r="5"/>'
    style = " best" if is_best else "" if result.is_complete else " incomplete"
    tooltip = f' title="{result.metric.format_interval(result.interval)}"' if result.interval else ""
    return (
        f'<div class="row{style}"{tooltip}><div class="name">{escape_html(name)}</div>{axis.render_lane(marks)}'
        f'<div class="value">{escape_html(result.format())}{" <b>best</b>" * is_best}</div></div>\n'
    )


def _render_group_chart(groups: GroupMeans) -> str:
    """A row for each of the hardest groups, with a marker for each of the first systems."""
    values, systems = groups.values[:_MAX_ROWS, : len(_SERIES)], groups.systems[: len(_SERIES)]
    notes = [f"Showing {len(values)} of {len(groups.names):,} rows."] * (len(values) < len(groups.names))
    notes += [f"Showing {len(systems)} of {len(groups.systems):,} systems."] * (len(systems) < len(groups.systems))
    axis, rows = _Axis(values.flat, groups.metric), ""
    for name, size, row, counts in zip(groups.names, groups.sizes, values, groups.scored_counts, strict=False):
        label = escape_html(f"{name} ({format_count(size, 'items')}{', some failed' * int(counts.min() < size)})")
        marks = '<line class="tick" x2="100%" y1="50%" y2="50%"/>' + "".join(
            # Staggered, so that equal values do not hide each other.
            _render_marker(index, axis.compute_position(value), 25 + 50 * (index + 0.5) / len(row))
            for index, value in enumerate(row)
            if math.isfinite(value)
        )
        rows += f'<div class="row"><div class="name">{label}</div>{axis.render_lane(marks)}<div></div></div>\n'
    legend = "".join(
        f'<span><svg aria-hidden="true">{_render_marker(index, "50%", 50)}</svg>{escape_html(name)}</span>'
        for index, name in enumerate(systems)
    )
    title, legend = f"{groups.metric.title} by group", f'<div class="legend">{legend}</div>'
    return _render_figure(title, groups.metric, notes, legend, rows + axis.render_labels())


def _render_marker(index: int, x: str, y: float) -> str:
    colour, shape = _SERIES[index]
    return f'<svg x="{x}" y="{y:.0f}%"><path fill="{colour}" d="{shape}"/></svg>'


def _render_figure(title: str, metric: Metric, notes: list[str], legend: str, rows: str) -> str:
    caption = " ".join([f"{metric.better.capitalize()} is better.", *notes] if metric.better else notes)
    return (
        f'<figure class="chart"><figcaption><b>{escape_html(title)}</b> {caption}</figcaption>\n'
        f'{legend}<div class="rows">\n{rows}</div></figure>'
    )
