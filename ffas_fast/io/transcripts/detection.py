"""Detecting a file's format from its own suffix and structure.

Plain text has ids if every line has a code at the same end. If it may have ids but does not show that, only ids
that the caller already knows can decide; otherwise it is an error, since a wrong guess gives a plausible error rate.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from ffas_fast.errors import InputError
from ffas_fast.io.files import JSON_SUFFIXES, format_excerpt, get_first_lines
from ffas_fast.io.transcripts.columns import TEXT_NAMES, get_header_names
from ffas_fast.io.transcripts.line_formats import TRN_COMMENT, parse_kaldi, split_leading, split_trailing
from ffas_fast.io.transcripts.records import FORMAT_NOTE, TextFile

_FORMATS_BY_SUFFIX = dict.fromkeys(JSON_SUFFIXES, "jsonl") | {".nlp": "nlp", ".trn": "trn"}
_UNSUPPORTED_SUFFIXES = ".ctm", ".stm", ".srt", ".vtt", ".textgrid", ".xml", ".html", ".rtf"
_OPENING = re.compile(
    r'\s*+(?:(?P<jsonl>(?:\[\s*)?\{\s*"|\[\n)|(?P<icefall>\S+:[ \t]+(?:ref|hyp)=)|(?P<nlp>token\|speaker\|)'
    r"|(?P<rttm>(?:(?:;;|#).*\n\s*+)*+(?:SPEAKER|SPKR-INFO)\s.*<NA>))"
)
_DELIMITER = re.compile(r"[\t,;|]")
_BEFORE_DELIMITER = re.compile(r'"?([\w./\\-]++)"?(?:[,;|](?!\d{3}\b)|[:：](?=[^\s\d]+(?:\s|$)))|', re.ASCII)
_CODE = re.compile(r"(?=\S*[\d_-])(?=[./\\]*\w)[^\s,;|]+")
_NEVER_A_WORD = re.compile(r"_|\d{5}|(?<!\d)0\d\d|\d.*\.[A-Za-z]|[/\\].*[/\\]")
_NAME_AND_NUMBER = re.compile(r"([^\W\d]+)-?([1-9]\d{0,3})")
# So many lines do not all begin with different codes, or with different words, by chance.
_MIN_VARIED_CODES, _MIN_DISTINCT_WORDS = 5, 30
_HEAD_SIZE = 1 << 20


def detect_format(file: TextFile) -> str | None:
    """The format that the user, the suffix or the structure gives. None for plain text."""
    if file.format is not None and not _overrides_plain_format(file):
        return file.format
    opening = _OPENING.match(file.text)
    if file.suffix in (".rttm", ".uem") or (opening and opening.lastgroup == "rttm"):
        raise InputError(f"{file.path} holds speaker times, not transcripts; score diarization with ffas meetings")
    if file.suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"{file.path}: {file.suffix} files are not supported; save an id and its words on each line")
    format = _FORMATS_BY_SUFFIX.get(file.suffix) or (opening.lastgroup if opening else None)
    return format or ("csv" if _is_table(file) else None)


def _overrides_plain_format(file: TextFile) -> bool:
    """`format` applies to every input, but a plain text format must not turn keys or headers into words."""
    if file.format not in ("kaldi", "trn", "lines"):
        return False
    if file.suffix in (".csv", ".tsv"):
        return _find_header(file, min_names=2) is not None
    return file.suffix in (*JSON_SUFFIXES, ".nlp") and _OPENING.match(file.text) is not None


def _find_header(file: TextFile, min_names: int) -> tuple[int, str] | None:
    from ffas_fast.io.delimited import find_header  # most plain text never needs it

    return find_header(file.text, get_header_names(file), min_names=min_names)


def _is_table(file: TextFile) -> bool:
    lines = get_first_lines(file.text)
    delimited = list(map(_DELIMITER.search, lines))
    if file.suffix == ".tsv" and "\t" in file.text:
        return True
    if file.suffix == ".csv" and (_is_majority(delimited) or any(line.startswith('"') for line in lines)):
        return True
    if file.suffix in (".tsv", ".csv"):
        return file.text_column is not None or _find_header(file, min_names=1) is not None
    if file.text_column is not None and _is_majority(delimited):
        return True
    if not any(delimited) or (header := _find_header(file, min_names=2)) is None:
        return False
    # A sentence can hold two column names by chance, but the lines below a header have its delimiter.
    below = get_first_lines(file.text[:_HEAD_SIZE].split("\n", header[0] + 1)[-1])
    return header[0] == 0 or _is_majority(header[1] in line for line in below)


def _split_lines(file: TextFile) -> dict[str, tuple[list[str], list[str]]]:
    """By format, the label that each of the first lines would have in it, and the rest of each line."""
    lines = [line for line in get_first_lines(file.text) if not TRN_COMMENT.match(line)]
    heads = [head for head in map(_BEFORE_DELIMITER.match, lines) if head]
    return {
        "tsv" if _is_majority("\t" in line for line in lines) else "kaldi": split_leading(lines),
        "trn": split_trailing(lines),
        "csv": ([head[1] or "" for head in heads], [head.string[head.end() :] for head in heads]),
    }


def detect_id_format(file: TextFile) -> str | None:
    """The format of plain text whose lines certainly have ids."""
    splits = _split_lines(file)
    formats = [format for format, (labels, texts) in splits.items() if any(texts) and _are_ids(labels)]
    if formats == ["csv"] and not _DELIMITER.search(file.text, 0, _HEAD_SIZE):  # as in utt1:words
        return None
    is_whole_recording = file.options.join_lines and formats == ["kaldi"] and len(splits["kaldi"][0]) == 1
    is_all_digits = formats and "".join(map("".join, splits[formats[0]])).replace(" ", "").isdecimal()
    return formats[0] if len(formats) == 1 and not is_whole_recording and not is_all_digits else None


def _are_ids(labels: list[str]) -> bool:
    """Whether all the labels are codes, and are not just words such as mm-hmm, 2nd or mp3 that open a few lines."""
    if not all(map(_CODE.fullmatch, labels)):
        return False
    numbered = {label for label in labels if any(map(str.isdigit, label))}
    if len(numbered) >= _MIN_VARIED_CODES or any(map(_NEVER_A_WORD.search, labels)):
        return True
    # Ids share a name or a number, or count the lines. Words such as covid-19 and f-16 do neither.
    parts = [match.groups() for match in map(_NAME_AND_NUMBER.fullmatch, labels) if match]
    are_unrelated = len(parts) > 1 and all(len(set(column)) == len(labels) for column in zip(*parts, strict=True))
    if are_unrelated and any(len(name) > 1 and int(number) > len(labels) for name, number in parts):
        return False
    shapes = Counter(re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", label)) for label in labels if label in numbered)
    word_shapes = ("0a", "0-a", "0.0", "0:0", "0") if len(labels) == 1 else ("0a", "0-a", "0.0", "0:0")
    return any(2 * count > len(labels) and shape not in word_shapes for shape, count in shapes.items())


def resolve_plain_format(file: TextFile, known_ids: Collection[str]) -> str:
    """The format of any other plain text: the one in which its labels are `known_ids`, or else "lines"."""
    splits = _split_lines(file)
    for format, (labels, _) in splits.items():
        if _is_majority(label in known_ids for label in labels):
            return format
    lines = get_first_lines(file.text)
    if "tsv" in splits and not _is_majority(" " in line.partition("\t")[0] for line in lines):
        return "tsv"
    if "tsv" in splits or any(_may_be_ids(file, format, *split) for format, split in splits.items()):
        raise _build_ambiguity_error(file)
    first, second = [*lines, "", ""][:2]
    # pandas calls an unnamed column 0.
    if second and (first.lower() in TEXT_NAMES or (first == "0" and not second.isdecimal())):
        raise InputError(
            f"{file.path}: {first!r} on the first line may be a header; "
            f'delete it if it is, or pass format="lines" if it is an utterance{FORMAT_NOTE}'
        )
    return "lines"


def _may_be_ids(file: TextFile, format: str, labels: list[str], texts: list[str]) -> bool:
    if not any(texts):  # isolated words, or sentences in a script without spaces
        return False
    if _is_majority(_CODE.fullmatch(label) and not label.replace("-", "").isalpha() for label in labels):
        return True
    if not all(labels) or len(set(labels)) < len(labels):
        return False
    if format == "kaldi":
        return all(map(_CODE.fullmatch, labels)) or (f".{file.name}".lower().endswith(".text") and _is_majority(texts))
    return len(labels) > 1 and not (format == "csv" and any(text.startswith(" ") for text in texts))


def check_first_words(files: list[TextFile]) -> None:
    """Before pairing by position, raise if the files begin their lines with the same distinct words, as with ids."""
    labels, texts = split_leading(get_first_lines(files[0].text))
    if len(files) > 1 and len(set(labels)) == len(labels) and _is_majority(texts):
        first, *others = (parse_kaldi(file).ids or [] for file in files)
        are_shared = len(set(first)) == len(first) and all(set(other) == set(first) for other in others)
        if are_shared and (len(first) >= _MIN_DISTINCT_WORDS or any(other != first for other in others)):
            raise _build_ambiguity_error(files[0])


def check_no_codes(file: TextFile) -> None:
    """Raise if several lines that are to be read as words all have a code at the same end."""
    for labels, texts in _split_lines(file).values():
        if len(labels) > 1 and all(map(_CODE.fullmatch, labels)) and any(texts):
            raise _build_ambiguity_error(file)


def _build_ambiguity_error(file: TextFile) -> InputError:
    line_number = file.text.count("\n", 0, len(file.text) - len(file.text.lstrip())) + 1
    line = get_first_lines(file.text)[0]
    return InputError(
        f"{file.path}, line {line_number}: ambiguous format: {format_excerpt(line)} may include an utterance id; pass "
        'format="kaldi" if each line begins with an id, format="trn" if it ends with one in parentheses, '
        + 'format="tsv" if a tab follows the id, ' * ("\t" in line)
        + f'or format="lines" if it is all words{FORMAT_NOTE}'
    )


def _is_majority(flags: Iterable[object]) -> bool:
    values = list(map(bool, flags))
    return 2 * sum(values) > len(values)
