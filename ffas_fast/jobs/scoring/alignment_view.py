"""Rendering an alignment, reference above hypothesis, for a terminal or a page."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ffas_fast.jobs.reports.render import escape_control_characters, escape_html, measure_width, truncate_text
from ffas_fast.text.alignment import Alignment

_LETTERS = {"hit": "", "substitution": "S", "deletion": "D", "insertion": "I"}
_COLOURS = {"S": "\x1b[1;33m", "D": "\x1b[1;31m", "I": "\x1b[1;36m"}
_RESET = "\x1b[0m"
_MARGINS = ("  ref  ", "  hyp  ", "       ")


class _Column(NamedTuple):
    reference: str
    hypothesis: str
    letter: str


def render_alignment_text(alignment: Alignment, max_steps: int, *, colour: bool, width: int) -> str:
    """Blocks of three lines, whose columns line up by their width on the screen."""
    blocks: list[list[list[str]]] = []
    remaining_width = 0
    for reference, hypothesis, letter in _select_columns(alignment, max_steps):
        size = max(measure_width(reference), measure_width(hypothesis), 1)
        if size > remaining_width:
            blocks.append([])
            remaining_width = width - len(_MARGINS[0])
        remaining_width -= size + 1
        start, end = (_COLOURS[letter], _RESET) if colour and letter else ("", "")
        cells = reference or "*" * size, hypothesis or "*" * size, letter
        blocks[-1].append([f"{start}{cell}{end}{' ' * (size - measure_width(cell))}" for cell in cells])
    return "\n".join(
        (margin + " ".join(cells)).rstrip()
        for block in blocks
        for margin, cells in zip(_MARGINS, zip(*block, strict=True), strict=True)
    )


def render_alignment_html(alignment: Alignment, max_steps: int) -> str:
    spans = (
        (f'<span class="{letter}">' if letter else "<span>")
        + f"{escape_html(reference) or '∗'}\n{escape_html(hypothesis) or '∗'}</span>"
        for reference, hypothesis, letter in _select_columns(alignment, max_steps)
    )
    return f'<div class="steps" dir="auto">{"".join(spans)}</div>'


def _select_columns(alignment: Alignment, max_steps: int) -> Iterator[_Column]:
    """Every step, or of a long alignment the stretch with the most errors."""
    steps, start = list(alignment), 0
    if len(steps) > max_steps:
        errors = np.cumsum([0, *(step.kind != "hit" for step in steps)])
        totals = errors[max_steps:] - errors[:-max_steps]
        worst = np.flatnonzero(totals == totals.max())
        start = int(worst[len(worst) // 2])  # the middle one has context on both sides
    if start:
        yield _Column("…", "…", "")
    for kind, reference, hypothesis in steps[start : start + max_steps]:
        yield _Column(format_token(reference), format_token(hypothesis), _LETTERS[kind])
    if start + max_steps < len(steps):
        yield _Column("…", "…", "")


def format_token(token: str | None) -> str:
    """A visible form of the token, which cannot combine with the preceding character."""
    if token is None:
        return ""
    if token == " ":
        return "␣"
    if all(unicodedata.category(character) == "Cf" for character in token):
        token = ascii(token)[1:-1]
    return "◌" * unicodedata.category(token[0]).startswith("M") + escape_control_characters(truncate_text(token, 40))
