"""Putting hypotheses in their reference's order: by id, or by position if none has ids."""

import re
from dataclasses import replace
from pathlib import Path

from ffas_fast.batch.text import make_text_column
from ffas_fast.errors import InputError
from ffas_fast.io.files import format_excerpt
from ffas_fast.io.joining import IdSource, join_by_id, take_rows
from ffas_fast.io.options import FORMATS, InputOptions
from ffas_fast.io.transcripts import columns
from ffas_fast.io.transcripts.records import FORMAT_NOTE, Transcripts

_ROW_NUMBER = re.compile(r"(?:sample_)?\d{1,6}")
_LINES_ADVICE = '; pass format="lines" if the lines begin with words, not ids'
_MAX_ROWS_COMPARED = 200


def join_transcripts(inputs: list[Transcripts], options: InputOptions) -> list[Transcripts]:
    """The first input is the reference."""
    _check_column_options(inputs, options)
    # A directory's files are whole recordings already, and so are the rows that they are joined to by id.
    if options.join_lines and not any(item.format in ("folder", "mapping") for item in inputs):
        if options.missing == "skip":
            raise InputError('missing="skip" needs the ids that join_lines=True drops; pass only one of them')
        for hypothesis in inputs[1:]:
            _check_not_the_reference(inputs[0], hypothesis, options)
        inputs = [_merge_utterances(item, inputs[0].ids or []) for item in inputs]
    else:
        inputs = _drop_trailing_blank_lines(inputs)
    for hypothesis in inputs[1:]:
        if inputs[0].ids is None or hypothesis.ids is None:
            _check_pairing_by_position(inputs[0], hypothesis)
    if (ids := inputs[0].ids) is not None:
        sources = [to_id_source(item)._replace(keys=keys) for item, keys in zip(inputs, _get_keys(inputs), strict=True)]
        join = join_by_id(sources, options.missing)
        if (kept := join.rows[0]) is not None:
            ids, table = take_rows(ids, kept), inputs[0].table and inputs[0].table.take(kept.tolist())
            inputs = [replace(inputs[0], table=table, lines=None), *inputs[1:]]
        inputs = [
            replace(item, texts=take_rows(item.texts, rows, ""), ids=ids, rows=rows, missing_count=count)
            for item, rows, count in zip(inputs, *join, strict=True)
        ]
    for hypothesis in inputs[1:]:
        _check_own_references(inputs[0], hypothesis, options)
        _check_not_the_reference(inputs[0], hypothesis, options)
    return inputs


def to_id_source(item: Transcripts) -> IdSource:
    advice = "; name the column of ids with id_column" if item.table else _LINES_ADVICE * (item.format == "kaldi")
    return IdSource(item.source, item.ids or [], item.lines, advice)


def _get_keys(inputs: list[Transcripts]) -> list[list[str]]:
    """The ids to compare: sclite ignores their case, and audio paths join the stems that another input has."""
    keys = [item.ids or [] for item in inputs]
    if any(item.format == "trn" for item in inputs):
        folded = [list(map(str.casefold, ids)) for ids in keys]
        keys = folded if all(len(set(ids)) == len(ids) for ids in folded) else keys
    stem_lists = [ids for ids in keys if columns.convert_paths_to_ids(ids[:100]) == ids[:100]]
    if 0 < len(stem_lists) < len(keys):
        stems = set().union(*stem_lists)
        keys = [columns.convert_paths_to_ids(ids) if stems.isdisjoint(ids) else ids for ids in keys]
    return keys


def _get_texts(item: Transcripts) -> list[str]:
    return make_text_column(item.texts, item.source).get_strings(slice(0, None))


def _check_column_options(inputs: list[Transcripts], options: InputOptions) -> None:
    """Inputs may differ in format, but an option that applies to none of them is a mistake."""
    for name, items in ("id_column", inputs), ("reference_column", inputs[:1]), ("hypothesis_column", inputs[1:]):
        column, tables = getattr(options, name), [item.table for item in items if item.table]
        if column is not None and not tables and all(item.format != "folder" for item in items):
            raise InputError(f"{name} is {column!r}, but {items[0].source} has no columns")
        if column is not None and tables and all(table.resolve_column(column) is None for table in tables):
            tables[0].require_column(column)


def _merge_utterances(item: Transcripts, order: list[str]) -> Transcripts:
    texts = _get_texts(item)
    by_id = dict(zip(item.ids or (), texts, strict=False))
    if len(by_id) == len(texts) and by_id.keys() <= set(order):  # the reference's own segments, perhaps reordered
        texts = [by_id.pop(name) for name in order if name in by_id]
    return Transcripts(item.source, item.format, [" ".join(texts)], has_alternatives=item.has_alternatives)


def _drop_trailing_blank_lines(items: list[Transcripts]) -> list[Transcripts]:
    """Blank lines after the last utterance that every input has are not utterances."""
    count = min(len(item.texts) for item in items)
    if any(
        len(item.texts) > count and (item.format != "lines" or "".join(item.texts[count:]).strip()) for item in items
    ):
        return items
    return [replace(item, texts=item.texts[:count]) if len(item.texts) > count else item for item in items]


def _check_pairing_by_position(reference: Transcripts, hypothesis: Transcripts) -> None:
    counts = len(reference.texts), len(hypothesis.texts)
    merge_advice = "; pass join_lines=True if each file is one recording" * (min(counts) == 1 < max(counts))
    if reference.ids or hypothesis.ids:
        keyed, unkeyed = (reference, hypothesis) if reference.ids else (hypothesis, reference)
        raise InputError(
            f"{keyed.source} has ids, such as {format_excerpt((keyed.ids or [''])[0])}, but {unkeyed.source} has none "
            "of "
            f"them{merge_advice}; give ids to both or neither{_LINES_ADVICE * (keyed.format == 'kaldi')}"
        )
    if counts[0] != counts[1]:
        id_advice = f'; pass format="kaldi" if lines begin with an id{FORMAT_NOTE}' * (hypothesis.format == "lines")
        raise InputError(
            f"{reference.source} has {counts[0]} utterances but {hypothesis.source} has {counts[1]}, and without "
            f"ids they pair by position{merge_advice or id_advice}"
        )


def _check_not_the_reference(reference: Transcripts, hypothesis: Transcripts, options: InputOptions) -> None:
    """A column such as `text` may be the reference itself, in a table whose hypothesis is absent or named otherwise."""
    table, column, letters = hypothesis.table, hypothesis.text_column, columns.extract_letters
    if table is None or table.header is None or column is None or options.hypothesis_column is not None:
        return
    if table.find(columns.ROLE_NAMES) is not None:
        return
    if not all(map(str.__eq__, map(letters, _get_texts(reference)), map(letters, hypothesis.texts))):
        return
    other_name = columns.find_other_sentences(table, column)
    is_copy = reference.table is not None and reference.table.columns == table.columns
    # A toolkit's manifest is given twice when it should hold both texts. A plain table is given twice on purpose.
    is_one_manifest = is_copy and hypothesis.format == "jsonl" and Path(reference.source).samefile(table.source)
    if other_name or is_one_manifest or (is_copy and table.find(columns.PATHS_OR_AUDIO) is not None):
        advice = f'hypothesis_column="{other_name}" if that is the hypothesis, or ' if other_name else ""
        raise InputError(
            f"{hypothesis.source} has no column such as pred_text, and its {format_excerpt(table.header[column])} is "
            "the "
            f'reference itself; pass {advice}hypothesis_column="{table.header[column]}" to score it anyway'
        )


def _check_own_references(reference: Transcripts, hypothesis: Transcripts, options: InputOptions) -> None:
    """Ids such as sample_0 only number a file's rows. A manifest's own references show if they pair wrongly."""
    if (table := hypothesis.table) is None or table.header is None or hypothesis.text_column is None:
        return
    if (column := columns.find_own_references(table, options, hypothesis.text_column)) is None:
        return
    own, name, texts = take_rows(table.columns[column], hypothesis.rows), table.header[column], _get_texts(reference)
    rows = [] if own == texts else [row for row, text in enumerate(own) if text != texts[row]]
    rows = [row for row in rows if isinstance(own[row], str) and own[row].strip()]
    # NeMo's manifests for inference need a text, so users give every row the same placeholder.
    if not rows or (len(rows) > 1 and len(rows) == own.count(own[rows[0]])):
        return
    rows = [row for row in rows if columns.extract_letters(own[row]) != columns.extract_letters(texts[row])]
    displaced = {texts[row] for row in rows}
    moved = [row for row in rows if own[row] in displaced]
    # Another spelling of the reference is no fault, so with real ids most rows must be wholly different.
    step = 1 + len(rows) // _MAX_ROWS_COMPARED
    unrelated = [row for row in rows[::step] if not columns.are_similar([own[row]], [texts[row]])]
    is_numbered = reference.ids is None or all(map(_ROW_NUMBER.fullmatch, reference.ids))
    if len(moved) > 1 and 2 * len(moved) > len(displaced):
        row, advice = moved[0], f'the rows are in another order, so join them by reference with id_column="{name}"'
    elif options.format is None and step * len(unrelated) > (0 if is_numbered else len(texts) / 2):
        row, advice = unrelated[0], f'check the files, or pass format="{hypothesis.format}" to score them as paired'
        if reference.format != hypothesis.format and reference.format in FORMATS:
            advice += f', with reference_format="{reference.format}"'
    else:
        return
    label = format_excerpt(reference.ids[row]) if reference.ids else f"utterance {row + 1}"
    raise InputError(
        f"{hypothesis.source}: for {label} its own {name} is {format_excerpt(own[row])}, "
        f"but {reference.source} has {format_excerpt(texts[row])}; {advice}"
    )
