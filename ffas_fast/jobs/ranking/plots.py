"""The leaderboard's two figures, sized for a paper. They use no pyplot, so they need no display."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ffas_fast.errors import InputError, import_extra
from ffas_fast.io.output import StagingDirectory
from ffas_fast.jobs.reports.render import escape_control_characters, truncate_text

Model = dict[str, Any]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#777777")
_WIDE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS")
_UNITS = {"word": "word", "char": "character"}
_MAX_BAR_LABELS, _MAX_NAMED_POINTS = 16, 24
# The white box keeps grid lines from striking through the digits.
_BAR_LABEL = {"ha": "center", "size": 7.5, "bbox": {"fc": "white", "ec": "none", "pad": 0}}
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,
    "text.usetex": False,
}


def plot_wer_by_condition(models: Sequence[Model], top: int, unit: str) -> Any:
    if not 1 <= top <= len(_COLOURS):
        raise InputError(f"top must be from 1 to {len(_COLOURS)}, not {top!r}")
    shown, conditions = models[:top], list(models[0]["conditions"])
    positions, step, count = np.arange(len(conditions)), 0.8 / len(shown), len(shown) * len(conditions)
    with _apply_style():
        axes = _create_axes(6.5 if count > 6 else 4.2, 3.2)
        bars, limit = [], _choose_rate_limit([cell["wer"] for model in shown for cell in model["conditions"].values()])
        for index, (model, colour) in enumerate(zip(shown, _COLOURS, strict=False)):
            cells, centres = model["conditions"].values(), positions + step * (index + 0.5) - 0.4
            wers = 100 * np.array([cell["wer"] for cell in cells])
            low, high = 100 * np.array([cell["interval"] or [np.nan] * 2 for cell in cells]).T
            bars.append(axes.bar(centres, np.minimum(wers, limit), 0.88 * step, color=colour))
            low, high = np.minimum([low, high], limit)
            axes.errorbar(centres, (low + high) / 2, (high - low) / 2, fmt="none", color="#222", lw=0.9, capsize=2)
            for centre, wer, end in zip(centres, wers, np.fmax(wers, high), strict=True):
                if count <= _MAX_BAR_LABELS or wer > limit:
                    text = f"{wer:.0f}↑" if wer > limit else f"{wer:.2f}" if count <= 6 else f"{wer:.1f}"
                    axes.annotate(text, (centre, min(end, limit)), (0, 3), textcoords="offset points", **_BAR_LABEL)
        label_width = max((70 if count > 6 else 44) // len(conditions), 8)
        axes.set_xticks(positions, [textwrap.fill(_format_label(name), label_width) for name in conditions])
        axes.tick_params(axis="x", length=0)
        axes.margins(y=0.1)
        axes.set(
            ylabel=f"{_UNITS[unit].capitalize()} error rate (%)", xlim=(-0.55, len(conditions) - 0.45), ylim=(0, None)
        )
        axes.set_ylim(top=min(axes.get_ylim()[1], 1.1 * limit))
        axes.grid(axis="y")
        if levels := sorted({f"{100 * model['confidence']:g}%" for model in shown if model["confidence"]}):
            axes.set_xlabel(f"Whiskers show {' or '.join(levels)} bootstrap intervals", size=7.5, color="#555")
        labels = [_format_label(model["name"]) for model in shown]
        legend = axes.figure.legend(
            bars,
            ["model"] * len(bars),
            loc="outside upper center",
            ncols=max((90 if count > 6 else 58) // (max(map(len, labels)) + 7), 1),
            title=f"The best {len(shown)} of {len(models)} models" if len(shown) < len(models) else None,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)  # a legend would leave out a name that begins with an underscore
    return axes.figure


def plot_wer_against_speed(models: Sequence[Model], unit: str) -> Any:
    timed = [model for model in models if model["rtfx"]]
    if not timed:
        raise InputError("no model has an RTFx, so there is no front to plot")
    # Names beside the points would cover each other, so a point shows its rank and a legend gives the name.
    timed.sort(key=lambda model: not model["pareto"])
    named, others = timed[:_MAX_NAMED_POINTS], timed[_MAX_NAMED_POINTS:]
    limit = _choose_rate_limit([model["mean_wer"] for model in timed])

    def get_point(model: Model) -> tuple[float, float]:
        return model["rtfx"], min(100 * model["mean_wer"], limit)

    front = np.array([get_point(model) for model in timed if model["pareto"]])
    with _apply_style():
        axes = _create_axes(7, 4)
        # Each step is the lowest WER to be had at that speed or above.
        axes.plot(*front.T, drawstyle="steps-pre", color=_COLOURS[0], lw=1.2)
        if others:
            axes.plot(*np.array(list(map(get_point, others))).T, ".", color="#aaa", ms=4)
        for layer, model in enumerate(reversed(named), 3):
            edge, face, text_colour = (
                (_COLOURS[0], _COLOURS[0], "white") if model["pareto"] else ("#777", "white", "#333")
            )
            axes.plot(*get_point(model), "o", mec=edge, mfc=face, mew=0.7, ms=9.5, zorder=layer)
            axes.text(
                *get_point(model),
                model["rank"],
                size=6,
                c=text_colour,
                ha="center",
                va="center_baseline",
                zorder=layer + 0.5,
            )
        for model in (model for model in timed if 100 * model["mean_wer"] > limit):
            text = f"{100 * model['mean_wer']:.0f}↑"
            axes.annotate(text, get_point(model), (0, 7), textcoords="offset points", **_BAR_LABEL)
        axes.set(xlabel="Speed (RTFx, log scale)", ylabel=f"Mean {_UNITS[unit]} error rate (%)")
        if untimed := len(models) - len(timed):
            note = f"Not shown: {untimed} of {len(models)} models, for lack of an RTFx"
            axes.set_title(note, loc="left", size=7.5, color="#555")
        _scale_speeds(axes, [model["rtfx"] for model in timed])
        axes.margins(y=0.08)
        axes.set_ylim(bottom=max(axes.get_ylim()[0], 0))
        axes.grid()
        _add_legend(axes, sorted(named, key=lambda model: model["rank"]))
    return axes.figure


def _choose_rate_limit(rates: list[float]) -> float:
    """In percent. Runaway output gives rates far above 100%, which would flatten the others, so the axis ends here."""
    return 150 * max(min(max(rates), 1.0), min(rates), 0.01)


def _scale_speeds(axes: Any, speeds: list[float]) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    axes.set(xscale="log", xlim=(min(speeds) / 1.6, max(speeds) * 1.6))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(speeds) < 100 * min(speeds) else (1,)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def _add_legend(axes: Any, models: Sequence[Model]) -> None:
    from matplotlib.lines import Line2D

    # A figure space is as wide as a digit.
    labels = [f"{model['rank']:\u2007>2}  {_format_label(model['name'])}" for model in models]
    legend = axes.figure.legend(
        [Line2D([], [], visible=False)] * len(labels),
        labels,
        loc="outside right upper",
        title="Rank by FFAS\n(Pareto front in blue)",
        alignment="left",
        fontsize=7,
        handlelength=0,
        handletextpad=0,
        labelspacing=0.45,
    )
    for text, model in zip(legend.get_texts(), models, strict=True):
        text.set_color(_COLOURS[0] if model["pareto"] else "#555")


def save_figure(figure: Any, staging: StagingDirectory, stem: str) -> None:
    with _apply_style():
        for format, metadata in ("pdf", {"CreationDate": None}), ("png", {}):
            with staging.open_binary(f"{stem}.{format}") as file:
                figure.savefig(file, format=format, dpi=300, metadata=metadata)


def _format_label(text: str) -> str:
    return escape_control_characters(truncate_text(text, 45))


def _create_axes(width: float, height: float) -> Any:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    return FigureCanvasAgg(Figure((width, height), layout="constrained")).figure.add_subplot()


@contextmanager
def _apply_style() -> Iterator[None]:
    matplotlib = import_extra("matplotlib", extra="plot", purpose="Plotting")
    from matplotlib.font_manager import get_font_names

    fonts = ["DejaVu Sans", *filter(set(get_font_names()).__contains__, _WIDE_FONTS)]
    with matplotlib.rc_context(_STYLE | {"font.family": fonts}):
        yield
