"""Which columns of a table with a header hold the ids and the words."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import repeat

from ffas_fast.errors import InputError
from ffas_fast.io.files import format_excerpt
from ffas_fast.io.options import InputOptions
from ffas_fast.io.tables import Table, iterate_strings, normalize_column_name
from ffas_fast.io.transcripts.records import TextFile

_IDS = ("id", "utt_id", "utterance_id", "utt", "uid", "key", "audio_id", "segment_id", "file_id", "sample_id")
_PATHS = ("audio_filepath", "audio_path", "audio_file", "file_path", "file_name", "wav_filename", "path")
PATHS_OR_AUDIO = (*_PATHS, "file", "audio", "wav")
_REFERENCES = ("reference", "references", "ref", "ref_text", "reference_text", "ground_truth")
_PREDICTIONS = ("prediction", "pred", "predicted_text", "predicted", "predictions")
_HYPOTHESES = ("pred_text", "hypothesis", "hyp", "hyp_text", *_PREDICTIONS, "hypotheses")
_GENERIC_TEXT = ("text", "transcript", "transcription", "sentence", "txt")
_SPEECHBRAIN = ("words", "wrd")
ROLE_NAMES = (*_REFERENCES, *_HYPOTHESES)
TEXT_NAMES = (*ROLE_NAMES, *_GENERIC_TEXT)
ID_NAMES = (*_IDS, *PATHS_OR_AUDIO)

_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z\d]{1,4}$")
_NOT_A_LETTER = re.compile(r"[\W_]+")
_SENTENCE = re.compile(r"[^\W\d] +[^\W\d]|[^\0-\x7f]{2}")
_SAMPLE_SIZE, _ROWS_COMPARED, _CHARACTERS_COMPARED = 200, 20, 150


def get_header_names(file: TextFile) -> list[str]:
    """The names by which a header is recognised."""
    options = file.options
    chosen = options.id_column, options.reference_column, options.hypothesis_column, options.keyword_column
    user_names = [name for name in chosen if isinstance(name, str) and not name.isdecimal()]
    return [*ID_NAMES, *TEXT_NAMES, "duration", "time", *user_names]


def choose_text_column(table: Table, file: TextFile) -> int:
    column = _find_text_column(table, file) if file.text_column is None else table.require_column(file.text_column)
    nested = next(iterate_strings((table.header or [])[column], table.columns[column][0]), ("", ""))[0]
    advice = f', so name a field of it, as in {file.role}_column="{nested}"' * ("." in nested)
    _check_types(table, column, {str}, f"it must be text{advice}")
    return column


def _find_text_column(table: Table, file: TextFile) -> int:
    if (column := table.find(_REFERENCES if file.role == "reference" else _HYPOTHESES)) is not None:
        return column
    taken = table.resolve_column(
        file.options.hypothesis_column if file.role == "reference" else file.options.reference_column
    )
    candidates = [column for name in _GENERIC_TEXT if (column := table.find([name])) is not None]
    candidates = [column for column in candidates if column != taken] or candidates
    if file.role == "reference" and (column := table.find(["text"])) in candidates:
        candidates = [column]
    if not candidates and table.find(_IDS) is not None and (column := table.find(_SPEECHBRAIN)) is not None:
        candidates = [column]
    others = {*range(len(table.columns))} - {taken, *candidates}
    if len(candidates) != 1 or any(_may_replace(table, file, other, candidates[0]) for other in others):
        raise InputError(
            f"{table.source}: ambiguous columns: any of {table.header_excerpt} may hold the {file.role}; "
            f"name it with {file.role}_column, or rename it to {file.role!r}"
        )
    return candidates[0]


def _may_replace(table: Table, file: TextFile, column: int, chosen: int) -> bool:
    """Beside a column with nearly the same words, `text` could be either side, and the wrong one scores as perfect."""
    key, chosen_key = (normalize_column_name((table.header or [])[index]) for index in (column, chosen))
    is_variant = file.role == "reference" and chosen_key in key  # such as raw_text
    is_known = key in map(normalize_column_name, get_header_names(file))
    return not is_known and not is_variant and are_similar(table.columns[column], table.columns[chosen])


def extract_letters(text: str) -> str:
    """The text without case, spaces and punctuation."""
    return _NOT_A_LETTER.sub("", text.lower())


def are_similar(cells: Sequence[object], texts: Sequence[object]) -> bool:
    """Whether the first cells are like these transcripts, and differ from them in more than case and punctuation."""
    pairs = [
        (extract_letters(cell), extract_letters(text))
        for cell, text in zip(cells[:_SAMPLE_SIZE], texts, strict=False)
        if isinstance(cell, str) and isinstance(text, str) and cell and text
    ]
    if all(cell == text for cell, text in pairs):
        return False
    from difflib import SequenceMatcher

    ratios = [
        SequenceMatcher(None, cell[:_CHARACTERS_COMPARED], text[:_CHARACTERS_COMPARED]).ratio()
        for cell, text in pairs[:_ROWS_COMPARED]
    ]
    return 2 * sum(ratios) >= len(ratios)


def find_other_sentences(table: Table, text: int) -> str | None:
    """The name of a column, or of a field nested in one, that mostly holds words which the column `text` lacks."""
    counts: Counter[str] = Counter()
    texts = list(map(extract_letters, table.columns[text][:_SAMPLE_SIZE]))
    for name, cells in zip(table.header or (), table.columns, strict=True):
        for cell, letters in zip(
            () if normalize_column_name(name) in map(normalize_column_name, ID_NAMES) else cells, texts, strict=False
        ):
            counts.update(
                field
                for field, value in iterate_strings(name, cell)
                if (field.endswith(".0") or _SENTENCE.search(value)) and extract_letters(value) not in letters
            )
    # A good system differs from the reference in few rows, but a nested field is rarely anything else.
    return next((field for field, count in counts.most_common() if 2 * count > len(texts) or "." in field), None)


def find_own_references(table: Table, options: InputOptions, text: int) -> int | None:
    """The column of references beside the column of hypotheses, `text`."""
    column = table.resolve_column(options.reference_column)
    column = table.find([*_REFERENCES, "text"]) if column is None else column
    return None if column == text else column


def extract_row_ids(table: Table, file: TextFile) -> list[str] | None:
    """None if the rows pair by position."""
    if (column := table.resolve_column(file.options.id_column)) is not None:
        if normalize_column_name((table.header or [])[column]) in map(normalize_column_name, TEXT_NAMES):
            return _number_repeats(table.get_labels(column))
        is_path = column == table.find(PATHS_OR_AUDIO) or all(map(_EXTENSION.search, table.get_labels(column)))
        return _extract_path_ids(table, column) if is_path else _extract_plain_ids(table, column)
    paths = table.find(PATHS_OR_AUDIO) if table.find(_IDS) is None else None
    if paths is not None and not file.needs_ids and not isinstance(table.columns[paths][0], str):
        return None  # null, or an object as Hugging Face saves audio; one file's rows need no ids to pair
    ids = extract_named_ids(table)
    if ids is None and file.needs_ids and len(table.lines) > 1:
        known = {*map(normalize_column_name, get_header_names(file)), "", "unnamed0"}
        for name, cells in zip(table.header or (), table.columns, strict=True):
            if (
                normalize_column_name(name) not in known
                and {str, int} >= set(map(type, cells))
                and len(set(cells)) == len(cells)
            ):
                raise InputError(
                    f"{table.source}: ambiguous columns: {format_excerpt(name)} may be the id; name the id with "
                    "id_column, "
                    "pass join_lines=True if the rows are one recording, or delete the column to pair them by position"
                )
    return ids


def _number_repeats(references: list[str]) -> list[str]:
    """Rows that are joined by their references may share one, and can then pair in any order."""
    seen: Counter[str] = Counter()
    ids = []
    for text in references:
        seen[text] += 1
        ids.append(text if text and seen[text] == 1 else f"{text} ({seen[text]})")
    return ids


def extract_named_ids(table: Table) -> list[str] | None:
    """The ids in a column of ids, a column of paths, or a pandas index that does more than count the rows."""
    if (column := table.find(_IDS)) is not None:
        return _extract_plain_ids(table, column)
    if (column := table.find(PATHS_OR_AUDIO)) is not None:
        return _extract_path_ids(table, column)
    indexes = [table.columns[column] for column in find_index_columns(table)]
    return next((list(map(str.strip, cells)) for cells in indexes if not is_row_counter(cells)), None)


def find_index_columns(table: Table) -> list[int]:
    """pandas saves an index without a name, and calls it "Unnamed: 0" once it has read it back."""
    header = enumerate(table.header or ()) if table.delimiter else ()
    return [column for column, name in header if name.startswith("Unnamed: 0") or (column == 0 and not name)]


def is_row_counter(cells: Sequence[str]) -> bool:
    return all(map(str.__eq__, cells, map(str, range(len(cells)))))


def _extract_plain_ids(table: Table, column: int) -> list[str]:
    _check_types(table, column, {str, int}, "it must be text or an integer")
    return list(map(str.strip, map(str, table.columns[column])))


def _extract_path_ids(table: Table, column: int) -> list[str]:
    """In NeMo's manifests, rows that share a file differ in `offset`, which then joins the id as in `call@12.5`."""
    _check_types(table, column, {str}, "it must be a path, unless id_column names other ids")
    ids = convert_paths_to_ids(table.columns[column])
    if (offset := table.find(["offset", "start"])) is None or len(set(ids)) == len(ids):
        return ids
    offsets = table.parse_numbers(offset, missing=["", "None"]).round(3).tolist()
    return [f"{name}@{seconds if seconds > 0 else 0:.10g}" for name, seconds in zip(ids, offsets, strict=True)]


def convert_paths_to_ids(paths: list[str]) -> list[str]:
    """The files' stems or, if different files share one, their whole paths without the extension."""
    paths = list(map(str.replace, map(str.strip, paths), repeat("\\"), repeat("/")))
    stems = _strip_extensions([path[path.rfind("/") + 1 :] for path in paths])
    distinct = len(set(stems))
    return stems if distinct == len(stems) or distinct == len(set(paths)) else _strip_extensions(paths)


def strip_shared_extension(files: list[str]) -> list[str] | None:
    shared = _EXTENSION.search(files[0]) if files else None
    if shared and all(map(str.endswith, files, repeat(shared[0]))):
        return list(map(str.removesuffix, files, repeat(shared[0])))
    return None


def _strip_extensions(files: list[str]) -> list[str]:
    return strip_shared_extension(files) or [_EXTENSION.sub("", name) for name in files]


def _check_types(table: Table, column: int, types: set[type], cause: str) -> None:
    cells = table.columns[column]
    if not types.issuperset(map(type, cells)):
        raise table.build_cell_error(column, [type(cell) in types for cell in cells].index(False), cause)
