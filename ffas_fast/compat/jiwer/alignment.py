"""Text reports of alignments and error counts, in exactly jiwer's format."""

from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from ffas_fast.compat.jiwer.process import AlignmentChunk, CharacterOutput, WordOutput
from ffas_fast.errors import InputError

__all__ = ["collect_error_counts", "visualize_alignment", "visualize_error_counts"]

_MARKS = {"equal": " ", "substitute": "S", "delete": "D", "insert": "I"}
_LABELS = "REF: ", "HYP: ", "     "


def visualize_alignment(
    output: WordOutput | CharacterOutput,
    show_measures: bool = True,
    skip_correct: bool = True,
    line_width: int | None = None,
) -> str:
    """Each reference above its hypothesis, with the errors marked, and then the totals.

    >>> from ffas_fast.compat.jiwer import process_words
    >>> visualize_alignment(process_words("a big cat", "a hat"), show_measures=False).splitlines()[2:]
    ['REF: a big cat', 'HYP: a hat ***', '         S   D']
    """
    separator = "" if isinstance(output, CharacterOutput) else " "
    parts = []
    sentences = zip(output.references, output.hypotheses, output.alignments, strict=False)
    for number, (reference, hypothesis, chunks) in enumerate(sentences, 1):
        if skip_correct and (not chunks or (len(chunks) == 1 and chunks[0].type == "equal")):
            continue
        parts.append(f"=== SENTENCE {number} ===\n\n")
        rows = _build_rows(reference, hypothesis, chunks)
        for span in [slice(None)] if line_width is None else _wrap_cells(rows[0], len(separator), line_width):
            for label, row in zip(_LABELS, rows, strict=True):
                cells = row[span]
                line = label + separator.join(cells) if cells else label.removesuffix(separator)
                parts.append(line + "\n")
            parts.append("\n")
    return "".join(parts) + _format_summary(output) if show_measures else "".join(parts)[:-1]


def collect_error_counts(
    output: WordOutput | CharacterOutput,
) -> tuple[dict[tuple[str, str], int], dict[str, int], dict[str, int]]:
    """How often each run of tokens was substituted, inserted and deleted, in that order.

    >>> from ffas_fast.compat.jiwer import process_words
    >>> dict(collect_error_counts(process_words("a cat", "a hat"))[0])
    {('cat', 'hat'): 1}
    """
    join = (" " if isinstance(output, WordOutput) else "").join
    counts: dict[str, dict[Any, int]] = {kind: defaultdict(int) for kind in ("substitute", "insert", "delete")}
    for reference, hypothesis, chunks in zip(output.references, output.hypotheses, output.alignments, strict=False):
        for chunk in chunks:
            if (kind := chunk.type) in counts:
                ref_tokens = join(reference[chunk.ref_start_idx : chunk.ref_end_idx])
                hyp_tokens = join(hypothesis[chunk.hyp_start_idx : chunk.hyp_end_idx])
                counts[kind][
                    ref_tokens if kind == "delete" else hyp_tokens if kind == "insert" else (ref_tokens, hyp_tokens)
                ] += 1
    return counts["substitute"], counts["insert"], counts["delete"]


def visualize_error_counts(
    output: WordOutput | CharacterOutput,
    show_substitutions: bool = True,
    show_insertions: bool = True,
    show_deletions: bool = True,
    top_k: int | None = None,
) -> str:
    """`collect_error_counts` as lists, most frequent first, each of at most `top_k` lines.

    >>> from ffas_fast.compat.jiwer import process_words
    >>> print(visualize_error_counts(process_words("a cat", "a hat"), True, False, False))
    === SUBSTITUTIONS ===
    cat --> hat = 1x
    """
    tables: tuple[dict[Any, int], ...] = collect_error_counts(output)
    sections = zip(
        ("SUBSTITUTIONS", "INSERTIONS", "DELETIONS"),
        (show_substitutions, show_insertions, show_deletions),
        tables,
        strict=True,
    )
    texts = [f"=== {title} ===\n{_format_counts(counts, top_k)}" for title, is_shown, counts in sections if is_shown]
    return "\n".join(texts).removesuffix("\n")


def _build_rows(
    reference: list[str], hypothesis: list[str], chunks: list[AlignmentChunk]
) -> tuple[list[str], list[str], list[str]]:
    """Return the reference, hypothesis and mark rows, with the cells of each column padded to one width."""
    ref_cells: list[str] = []
    hyp_cells: list[str] = []
    marks: list[str] = []
    for chunk in chunks:
        if (mark := _MARKS.get(chunk.type)) is None:
            raise InputError(f"an alignment chunk has the unknown type {chunk.type!r}")
        ref_tokens = reference[chunk.ref_start_idx : chunk.ref_end_idx]
        hyp_tokens = hypothesis[chunk.hyp_start_idx : chunk.hyp_end_idx]
        if mark == " " and ref_tokens == hyp_tokens and all(ref_tokens):
            ref_cells += ref_tokens
            hyp_cells += ref_tokens
            marks += [" " * len(token) for token in ref_tokens]
            continue
        ref_column = ["*"] * len(hyp_tokens) if mark == "I" else ref_tokens
        hyp_column = ["*"] * len(ref_tokens) if mark == "D" else hyp_tokens
        for ref_token, hyp_token in zip(ref_column, hyp_column, strict=False):
            width = max(len(ref_token), len(hyp_token), 1)
            ref_cells.append(ref_token.rjust(width, "*" if ref_token == "*" else " "))
            hyp_cells.append(hyp_token.rjust(width, "*" if hyp_token == "*" else " "))
            marks.append(mark.rjust(width))
    return ref_cells, hyp_cells, marks


def _wrap_cells(cells: list[str], separator_width: int, line_width: int) -> Iterator[slice]:
    start, used_width = 0, len(_LABELS[0])
    for index, width in enumerate(map(len, cells)):
        if used_width + width > line_width:
            yield slice(start, index)
            start, used_width = index, len(_LABELS[0])
        used_width += width + separator_width
    yield slice(start, None)


def _format_summary(output: WordOutput | CharacterOutput) -> str:
    rates = ["cer"] if isinstance(output, CharacterOutput) else ["mer", "wil", "wip", "wer"]
    lines = [
        "=== SUMMARY ===",
        f"number of sentences: {len(output.alignments)}",
        " ".join(f"{name}={getattr(output, name)}" for name in ("substitutions", "deletions", "insertions", "hits")),
        "",
        *(f"{name}={getattr(output, name):.2%}" for name in rates),
    ]
    return "\n".join(lines) + "\n"


def _format_counts(counts: dict[Any, int], top_k: int | None) -> str:
    if not counts:
        return "none"
    ranked = sorted(counts.items(), key=itemgetter(1), reverse=True)[: None if top_k is None else max(top_k, 0)]
    rows = [(key if isinstance(key, tuple) else (key,), count) for key, count in ranked]
    width = max((len(text) for texts, _ in rows for text in texts), default=0)
    return "".join([f"{' --> '.join([text.ljust(width) for text in texts])} = {count}x\n" for texts, count in rows])
