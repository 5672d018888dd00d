"""Reference implementations of the alignment kernels: the full table, and each tool's backtrace through it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence


def compute_operations(
    reference: Sequence[str], hypothesis: Sequence[str], style: str, merge_compounds: bool = False
) -> str:
    """Return `Alignment.operations`. jiwer's splitting of very long pairs is not reproduced."""
    if style != "jiwer" or merge_compounds:
        return _find_optimal_path(reference, hypothesis, "sclite" if style == "sclite" else "kaldi", merge_compounds)
    prefix = suffix = ""
    while reference and hypothesis and reference[0] == hypothesis[0]:
        reference, hypothesis, prefix = reference[1:], hypothesis[1:], prefix + "="
    while reference and hypothesis and reference[-1] == hypothesis[-1]:
        reference, hypothesis, suffix = reference[:-1], hypothesis[:-1], suffix + "="
    return prefix + _find_optimal_path(reference, hypothesis, style, False) + suffix


def _find_optimal_path(reference: Sequence[str], hypothesis: Sequence[str], style: str, merge_compounds: bool) -> str:
    substitution, gap = (4, 3) if style == "sclite" else (1, 1)
    preference = {"jiwer": "DSI=", "kaldi": "IDS=", "sclite": "=SID"}[style]
    best = {(0, 0): (0, "")}
    for row in range(len(reference) + 1):
        for column in range(len(hypothesis) + 1):
            moves = []
            if row:
                moves.append(("D", gap, row - 1, column))
            if column:
                moves.append(("I", gap, row, column - 1))
            if row and column:
                is_hit = reference[row - 1] == hypothesis[column - 1]
                moves.append(("=" if is_hit else "S", 0 if is_hit else substitution, row - 1, column - 1))
            moves.sort(key=lambda move: preference.index(move[0]))
            if merge_compounds and row and column:
                for start in range(row - 1):
                    if "".join(reference[start:row]) == hypothesis[column - 1]:
                        moves.append(("=" + "d" * (row - start - 1), 0, start, column - 1))
                for start in range(column - 1):
                    if "".join(hypothesis[start:column]) == reference[row - 1]:
                        moves.append(("=" + "i" * (column - start - 1), 0, row - 1, start))
            paths = [(best[up, left][0] + cost, best[up, left][1] + letters) for letters, cost, up, left in moves]
            if paths:
                best[row, column] = min(paths, key=lambda path: path[0])
    return best[len(reference), len(hypothesis)][1]


def _list_positions(line: str) -> list[tuple[str, int, int]]:
    """Return each operation with its reference index and hypothesis index."""
    return [
        (letter, sum(map(line[:index].count, "=SDd")), sum(map(line[:index].count, "=SIi")))
        for index, letter in enumerate(line)
    ]


def count_confusions(reference: Sequence[str], hypothesis: Sequence[str], line: str) -> Counter[tuple[str | None, ...]]:
    """Count each erroneous pair of reference and hypothesis token under the operations in `line`. None is a gap."""
    return Counter(
        (None if letter == "I" else reference[reference_index], None if letter == "D" else hypothesis[hypothesis_index])
        for letter, reference_index, hypothesis_index in _list_positions(line)
        if letter in "SDI"
    )


def find_runs(line: str, operation: str) -> list[tuple[int, int, int]]:
    """Return the length of each run of `operation`, and its start index in the reference and in the hypothesis."""
    return [(len(run[0]), *_list_positions(line)[run.start()][1:]) for run in re.finditer(f"{operation}+", line)]


def count_keyword_operations(
    reference: list[str], hypothesis: list[str], line: str, keywords: Collection[list[str]]
) -> list[int]:
    """Count the hits, substitutions, deletions and insertions of the words that lie within a keyword."""

    def is_keyword(words: list[str], index: int) -> bool:
        return any(
            words[start : start + len(keyword)] == keyword and index < start + len(keyword)
            for keyword in keywords
            for start in range(index + 1)
        )

    letters = Counter(
        letter
        for letter, reference_index, hypothesis_index in _list_positions(line)
        if letter != "i"
        and (is_keyword(hypothesis, hypothesis_index) if letter == "I" else is_keyword(reference, reference_index))
    )
    return [letters["="] + letters["d"], letters["S"], letters["D"], letters["I"]]


def expand_alternatives(text: str) -> set[str]:
    """Return every text that a transcript with alternatives represents, as the word graphs do."""
    innermost = re.search(r"\{([^{}]*)\}", text)
    if innermost is None:
        return {" ".join(word for word in text.split() if word != "@")}
    before, after = text[: innermost.start()], text[innermost.end() :]
    return {
        expansion
        for choice in innermost[1].split("/")
        for expansion in expand_alternatives(f"{before} {choice} {after}")
    }
