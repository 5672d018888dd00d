"""Tables for a paper, in booktabs' style. Any text compiles with every engine, and needs no font encoding."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

from ffas_fast.jobs.reports.render import ReportTable, TableColumn, escape_control_characters

_UNICODE_MACRO = r"\providecommand{\ffasunicode}[2]{\ifdefined\Umathchar#1\else#2\fi}"
"""XeLaTeX and LuaLaTeX set the first argument, the text itself. pdfLaTeX would stop at it, so it sets the second."""

_GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon varphi chi "
    "psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_MATH = dict(zip(_GREEK_LETTERS, _GREEK_NAMES.split(), strict=True))
_MATH |= {"µ": "mu", "×": "times", "±": "pm", "≥": "geq", "≤": "leq", "→": "rightarrow"}
_COMMANDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
    "`": "textasciigrave",
    "…": "dots",
    "–": "textendash",
    "—": "textemdash",
    "’": "textquoteright",
} | dict(zip("ßæÆœŒøØłŁı", ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L", "i"], strict=True))
_ESCAPES = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # a row's \\ would take these as its options
    | {character: f"\\{name}{{}}" for character, name in _COMMANDS.items()}
    | {character: f"\\ensuremath{{\\{name}}}" for character, name in _MATH.items()}
    | {'"': r"\texttt{\char34}"}  # the default text font has no straight double quote
)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
_LIGATURE = re.compile(r"([-',])(?=\1)")
_ARROWS = {"higher": r"\,\ensuremath{\uparrow}", "lower": r"\,\ensuremath{\downarrow}", None: ""}
_DAGGER = r"\textsuperscript{\ensuremath{\dagger}}"
_MINUS = re.compile(r"(?<![^ \[])-(?=\d|inf)")
_LONG_WORD = re.compile(r"\S{17}")
# After a slash, an underscore or 12 Latin characters. Other scripts may not be cut between any two letters.
_UP_TO_A_BREAK = re.compile(r".*?(?:[/_]|(?:(?![/_])[!-\u024f]){12}(?=[!-\u024f]{3})|\Z)", re.DOTALL)
# Longer names and headings wrap, so that they do not shrink the whole table.
_MAX_NAME_LENGTH, _MAX_HEADING_LENGTH = 30, 16


def render_latex(tables: Sequence[ReportTable], signature: str) -> str:
    """Tabulars and their notes, without a float: the author's caption then survives when the file is written again."""
    usage = r"% Needs \usepackage{booktabs}. With graphicx loaded, a table that is too wide shrinks to fit."
    return "\n".join([usage, f"% {escape_control_characters(signature)}", "\n\n".join(map(_render_table, tables))])


def _render_table(table: ReportTable) -> str:
    columns = [column for column in table.columns if column.in_paper]
    header, *rows = (" & ".join(row) + r" \\" for row in zip(*map(_render_column, columns), strict=True))
    lines = [
        r"\providecommand{\resizebox}[3]{#3}%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('l' if column.is_label else 'r' for column in columns)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}\par",
    ]
    notes = [_explain_marks(columns), *map(_escape_with_breaks, [table.title, *table.notes])]
    if any(notes):
        lines += [r"\smallskip\footnotesize", "\n".join(filter(None, notes)) + r"\par"]
    if any(r"\ffasunicode" in line for line in lines):
        lines.insert(0, _UNICODE_MACRO + "%")
    return "\n".join([r"\begingroup\centering\smallskip", *lines, r"\endgroup"])


def _render_column(column: TableColumn) -> list[str]:
    """The heading, then the cells."""
    heading, cells, comparison = escape_latex(column.heading), column.cells, column.comparison
    if column.is_label:
        is_long = max(map(len, cells), default=0) > _MAX_NAME_LENGTH
        return [
            heading,
            *(_wrap_text(cell, "t", 14, "raggedright") if is_long else escape_latex(cell) for cell in cells),
        ]
    arrow = _ARROWS[comparison.metric.better if comparison else None]
    is_long = len(column.heading) > _MAX_HEADING_LENGTH
    heading = _wrap_text(column.heading, "b", 7, "raggedleft", arrow) if is_long else heading + arrow
    cells = [_MINUS.sub(r"\\ensuremath{-}", escape_latex(cell.removeprefix("*"))) for cell in cells]
    for index, name in enumerate(comparison.results if comparison else ()):
        if comparison and name in comparison.best:
            cells[index] = rf"\textbf{{{cells[index]}}}"
        if comparison and comparison.is_significant(comparison.get_marked_test(name)):
            cells[index] += rf"\rlap{{{_DAGGER}}}"  # with no width, so that the digits stay aligned
    return [heading, *cells]


def _explain_marks(columns: Sequence[TableColumn]) -> str:
    comparisons = [column.comparison for column in columns if column.comparison]
    is_complete = all(result.is_complete for item in comparisons for result in item.results.values())
    among = " among those with no failed or missing items" * (not is_complete)
    sentences = [f"Bold: the best value{among}."] * any(comparison.best for comparison in comparisons)
    tests = [(item, test) for item in comparisons for test in map(item.get_marked_test, item.results) if test]
    if not tests:
        return " ".join(sentences)
    tested, first_test = max(tests, key=lambda pair: len(pair[0].tests))
    against = tested.baseline or "the next model"
    if any(comparison.is_significant(test) for comparison, test in tests):
        sentences.append(_DAGGER + _escape_with_breaks(f"Differs significantly from {against} ({tested.test_name})."))
    elif all(comparison.has_too_few_units(test) for comparison, test in tests):
        sentences.append(f"T{tested.describe_too_few_units(first_test)[1:]}.")
    else:
        sentences.append(
            _escape_with_breaks(f"No tested difference from {against} is significant ({tested.test_name}).")
        )
    if untested := [column.heading for column in columns if column.comparison and not column.comparison.tests]:
        sentences.append(_escape_with_breaks(f"Not tested: {', '.join(untested)}."))
    return " ".join(sentences)


def _wrap_text(text: str, anchor: str, ems: int, justification: str, ending: str = "") -> str:
    return rf"\parbox[{anchor}]{{{ems}em}}{{\{justification}\strut{{}}{_escape_with_breaks(text)}{ending}\strut}}"


def _escape_with_breaks(text: str) -> str:
    """A long name without spaces gets optional line breaks."""
    if not _LONG_WORD.search(text):
        return escape_latex(text)
    return r"\allowbreak{}".join(map(escape_latex, filter(None, _UP_TO_A_BREAK.findall(text))))


def escape_latex(text: str) -> str:
    """Characters that pdfLaTeX lacks go through `_UNICODE_MACRO`, with their code points as the second argument."""
    parts = []
    characters = unicodedata.normalize("NFC", escape_control_characters(text))
    for is_portable, run in groupby(characters, lambda character: _escape_portable(character) is not None):
        if is_portable:
            parts += [_escape_portable(character) or "" for character in run]
        else:
            original = "".join(run)
            codes = " ".join(f"U+{ord(character):04X}" for character in original)
            parts.append(rf"\ffasunicode{{{original}}}{{[{codes}]}}")
    return _LIGATURE.sub(r"\1\\kern0pt", "".join(parts))


def _escape_portable(character: str) -> str | None:
    if character in _ESCAPES or character.isascii():
        return _ESCAPES.get(character, character)
    decomposed = unicodedata.normalize("NFD", character)
    letter, marks = decomposed[0], decomposed[1:]
    if letter.isascii() and marks in _ACCENTS:
        return f"\\{_ACCENTS[marks]}{{{letter}}}"
    return None
