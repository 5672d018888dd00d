"""Tables as terminal text, HTML and Markdown. Users' text stays text in all of them."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ffas_fast.jobs.comparison.systems import Comparison

# Controls, lone surrogates, line separators, and the marks that reverse the text after them.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]"
_MARKDOWN = r"[\\`*_\[\]<>|&~$#!@]|:(?=\S)|(?<=www)\.|^[-+=]"
_MAX_UNBROKEN_LENGTH = 16


def escape_control_characters(text: str) -> str:
    """Text that cannot move a terminal's cursor, recolour it or start a new line."""
    return text if text.isprintable() else re.sub(_UNSAFE, lambda match: ascii(match[0])[1:-1], text)


def escape_spreadsheet_cell(value: object) -> object:
    """A CSV cell that a spreadsheet will not run as a formula."""
    if isinstance(value, str) and (value.lstrip()[:1] in ("=", "+", "-", "@") or value[:1] in ("\t", "\r")):
        return f"'{value}"
    return value


def measure_width(text: str) -> int:
    """How many columns of a terminal this takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def escape_html(text: str) -> str:
    import html

    return html.escape(escape_control_characters(text))


def truncate_text(text: str, max_length: int = 80) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


class TableColumn(NamedTuple):
    heading: str
    cells: Sequence[str]
    is_label: bool = False
    """Labels are aligned left, and numbers right."""
    comparison: "Comparison | None" = None
    """If the cells are its values, LaTeX marks the direction, the best and significant differences."""
    in_paper: bool = True


class ReportTable(NamedTuple):
    """Formatted cells, with lines of notes below them."""

    columns: Sequence[TableColumn]
    notes: Sequence[str] = ()
    title: str = ""

    @classmethod
    def from_rows(
        cls, header: list[str], rows: Iterable[list[str]], notes: Sequence[str] = (), labels: int = 1, title: str = ""
    ) -> "ReportTable":
        """The first `labels` columns are labels."""
        columns = enumerate(zip(header, *rows, strict=True))
        return cls([TableColumn(heading, cells, index < labels) for index, (heading, *cells) in columns], notes, title)

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """The header, then the body."""
        return list(zip(*([column.heading, *column.cells] for column in self.columns), strict=True))

    def to_text(self) -> str:
        padded_columns = []
        for column in self.columns:
            heading, *cells = map(escape_control_characters, [column.heading, *column.cells])
            width = max(map(measure_width, [heading, *cells]))
            pad = str.ljust if column.is_label else str.rjust
            lines = [heading, "-" * width, *cells]
            padded_columns.append([pad(line, width + len(line) - measure_width(line)) for line in lines])
        lines = ["  ".join(row).rstrip() for row in zip(*padded_columns, strict=True)]
        title = [escape_control_characters(self.title), ""] if self.title else []
        return "\n".join([*title, *lines, "", *map(escape_control_characters, self.notes)]).rstrip()

    def to_html(self) -> str:
        def render_row(cells: Sequence[str], tag: str) -> str:
            # A long name may break anywhere, so that it cannot push the other columns out of the window.
            return "".join(
                f'<{tag} style="text-align:{"left" if column.is_label else "right"}"'
                + ' class="long"' * ((column.is_label or tag == "th") and len(cell) > _MAX_UNBROKEN_LENGTH)
                + f">{escape_html(cell)}</{tag}>"
                for column, cell in zip(self.columns, cells, strict=True)
            )

        header, *rows = self.rows
        body = "".join(f"<tr>{render_row(cells, 'td')}</tr>\n" for cells in rows)
        notes = "".join(f"<p>{escape_html(note)}</p>\n" for note in self.notes)
        title = f"<h2>{escape_html(self.title)}</h2>\n" if self.title else ""
        # Notebooks would otherwise typeset whatever lies between two dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">\n{title}'
            f"<table>\n<thead><tr>{render_row(header, 'th')}</tr></thead>\n<tbody>\n{body}</tbody>\n</table>\n"
            f"{notes}</div>"
        )

    def to_markdown(self) -> str:
        rows = [list(map(_escape_markdown, row)) for row in self.rows]
        rows.insert(1, [":--" if column.is_label else "--:" for column in self.columns])
        title = [f"## {_escape_markdown(self.title)}"] if self.title else []
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return "\n\n".join([*title, table, *map(_escape_markdown, self.notes)])


def _escape_markdown(text: str) -> str:
    return re.sub(_MARKDOWN, r"\\\g<0>", escape_control_characters(text))
