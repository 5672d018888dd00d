"""Parsers of the formats that are tables: CSV, TSV and JSON manifests."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from ffas_fast.errors import InputError
from ffas_fast.io.delimited import parse_table
from ffas_fast.io.files import format_excerpt
from ffas_fast.io.jsonl import build_table, parse_jsonl
from ffas_fast.io.tables import Table
from ffas_fast.io.transcripts import columns
from ffas_fast.io.transcripts.headerless import choose_columns
from ffas_fast.io.transcripts.records import TextFile, Transcripts


def parse_delimited(file: TextFile) -> Transcripts:
    quoted = {"csv": True, "tsv": False}.get(file.format or "")
    table = parse_table(file.text, file.path, columns.get_header_names(file), quoted=quoted)
    unnamed = ["", *map(str, range(len(table.columns) - 1))]  # what pandas writes above columns without names
    if table.header is None and [cells[0] for cells in table.columns] == unnamed:
        table = table.take(range(1, len(table.lines)))
    return _convert_table(table, file, "tsv" if table.delimiter == "\t" else "csv")


def parse_manifest(file: TextFile) -> Transcripts:
    table = parse_jsonl(file.text, file.path).with_nested_column(file.text_column)
    column = table.find(["supervisions"])
    return _convert_table(table, file, "jsonl") if column is None else _convert_cuts(table, column, file)


def _convert_table(table: Table, file: TextFile, format: str) -> Transcripts:
    if not table.lines:
        raise InputError(f"{table.source} has no utterances")
    if table.header is None:
        return Transcripts(file.path, format, *choose_columns(table, file), table.lines, table)
    column = columns.choose_text_column(table, file)
    ids: list[str] | None
    if (parents := table.find(["parent_id"])) is not None and (indices := table.find(["chunk_index"])) is not None:
        table, ids = _join_chunks(table, file, parents, indices, column)
    else:
        ids = columns.extract_row_ids(table, file)
    return Transcripts(file.path, format, table.columns[column], ids, table.lines, table, text_column=column)


def _convert_cuts(cuts: Table, column: int, file: TextFile) -> Transcripts:
    """lhotse's cuts hold supervisions. A recogniser's results may be keyed by the ids of either."""
    lists = cuts.columns[column]
    if not all(isinstance(supervisions, list) for supervisions in lists):
        raise cuts.build_cell_error(
            column, [isinstance(cell, list) for cell in lists].index(False), "it must be a list"
        )
    lines = [line for line, supervisions in zip(cuts.lines, lists, strict=True) for _ in supervisions]
    table = build_table([([row for supervisions in lists for row in supervisions], lines)], file.path)
    transcripts = _convert_table(table, file, "jsonl")
    starts: Any = table.parse_numbers(start) if (start := table.find(["start"])) is not None else range(len(lines))
    texts, first = [], 0
    for supervisions in lists:
        rows = sorted(range(first, first + len(supervisions)), key=starts.__getitem__)
        texts.append(" ".join(transcripts.texts[row] for row in rows))
        first += len(rows)
    metadata = table if set(map(len, lists)) == {1} else cuts
    by_cut = Transcripts(file.path, "jsonl", texts, columns.extract_named_ids(cuts), cuts.lines, metadata)
    return replace(transcripts, by_other_ids=by_cut)


def _join_chunks(table: Table, file: TextFile, parents: int, indices: int, text: int) -> tuple[Table, list[str]]:
    """The Open ASR Leaderboard splits long audio into chunks, and repeats the whole reference in each chunk's row."""
    names, order = table.get_labels(parents), table.parse_numbers(indices, missing=["", "None", "nan"])
    if not all(names):  # rows that are whole keep their own ids
        row_ids = columns.extract_row_ids(table, file) or [str(row) for row in range(len(names))]
        names = [name or row_id for name, row_id in zip(names, row_ids, strict=True)]
    chunks = defaultdict(list)
    for row in order.argsort(kind="stable").tolist():
        chunks[names[row]].append(row)
    for name, rows in chunks.items():
        is_whole = len(rows) == 1 and not order[rows[0]] > 0
        if not is_whole and order[rows].tolist() != list(range(len(rows))):
            raise InputError(
                f"{table.source}: the chunks of {format_excerpt(name)} repeat or skip a chunk_index; it counts from 0"
            )
    ids = list(dict.fromkeys(names))
    joined = table.take([chunks[name][0] for name in ids])
    reference_column = text if file.role == "reference" else columns.find_own_references(table, file.options, text)
    for words in [text] if reference_column in (None, text) else [text, reference_column]:
        cells = table.get_labels(words)
        for index, name in enumerate(ids):
            parts = [cells[row] for row in chunks[name]]
            is_repeated = words == reference_column and len(set(parts)) == 1
            joined.columns[words][index] = parts[0] if is_repeated else " ".join(parts)
    for column in table.find_nonempty("duration"), table.find_nonempty("time"):
        if column is not None:
            seconds = table.parse_numbers(column)
            joined.columns[column] = [float(seconds[chunks[name]].sum()) for name in ids]
    return joined, ids
