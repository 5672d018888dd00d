"""The `kaldialign` package's interface: `from ffas_fast.compat import kaldialign`."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.threads import resolve_thread_count
from ffas_fast.errors import InputError
from ffas_fast.text.alignment import (
    align_sequence_pair,
    align_sequences,
    align_text_pair,
    align_texts,
    build_aligned_rows,
)
from ffas_fast.text.corpus import TextOptions
from ffas_fast.text.tokeniser import find_unused_character

__all__ = ["BatchError", "align", "batch_error_rate", "bootstrap_wer_ci", "edit_distance"]


class BatchError(InputError, AssertionError):
    """Arguments that the original rejects with an assertion, such as batches of unequal length."""


def edit_distance(
    ref: Iterable[Any], hyp: Iterable[Any], sclite_mode: bool = False, merge_compounds: bool = False
) -> dict[str, int | float]:
    """The errors of one pair of token sequences. A string is a sequence of characters.

    `sclite_mode` charges 4 for a substitution and 3 for a gap. With `merge_compounds`, adjacent words that
    concatenate to one word of the other sequence are not errors.

    >>> edit_distance("abc", "axcd")
    {'ins': 1, 'del': 0, 'sub': 1, 'total': 2, 'ref_len': 3, 'err_rate': 0.6666666666666666}
    """
    ref = list(ref)
    return _summarise_operations(_align_pair(ref, list(hyp), sclite_mode, merge_compounds), len(ref))


def batch_error_rate(
    refs: Iterable[Iterable[Any]],
    hyps: Iterable[Iterable[Any]],
    sclite_mode: bool = False,
    merge_compounds: bool = False,
) -> dict[str, int | float]:
    """`edit_distance` pooled over a corpus.

    >>> batch_error_rate([["go"], ["note", "book"]], [["no"], ["notebook"]], merge_compounds=True)["total"]
    1
    """
    references = _parse_batch(refs, "refs")
    lines = _align_batch(references, _parse_batch(hyps, "hyps"), sclite_mode, merge_compounds)
    return _summarise_operations("".join(lines), sum(map(len, references)))


def bootstrap_wer_ci(
    refs: Iterable[Iterable[Any]],
    hyps: Iterable[Iterable[Any]],
    hyps2: Iterable[Iterable[Any]] | None = None,
    replications: int = 10000,
    seed: int = 0,
    merge_compounds: bool = False,
) -> dict[str, Any]:
    """The mean WER over bootstrap replications, and 1.96 of their standard deviations on each side.

    With `hyps2`, the same for both systems, and the fraction of replications in which the second has fewer errors.
    The random stream differs from the original's, so one seed gives results that agree within sampling error.

    >>> result = bootstrap_wer_ci(["ab", "cd"], ["ax", "cx"], ["ab", "cd"])
    >>> result["system1"], result["p_s2_improv_over_s1"]
    ({'wer': 0.5, 'ci95': 0.0, 'ci95min': 0.5, 'ci95max': 0.5}, 1.0)
    """
    from ffas_fast.batch.resampling import draw_resampled_sums

    if replications <= 0 or seed < 0:
        raise BatchError(f"replications must be above 0 and seed at least 0, not {replications} and {seed}")
    references = _parse_batch(refs, "refs")
    systems = [_parse_batch(hyps, "hyps")] + ([] if hyps2 is None else [_parse_batch(hyps2, "hyps2")])
    edits = [[*map(_count_errors, _align_batch(references, system, False, merge_compounds))] for system in systems]
    if not any(references):
        raise InputError("refs has no tokens, so there is no error rate")
    rows = np.array([*edits, [*map(len, references)]], np.float64).T
    sums = draw_resampled_sums(rows, replications, seed, resolve_thread_count(None))
    sums = sums[sums[:, -1] > 0]  # a draw of empty references alone has no rate
    if not len(sums):
        raise InputError(f"all {replications} replications drew only empty references; increase replications")
    first, *second = (_compute_normal_interval(errors / sums[:, -1]) for errors in sums.T[:-1])
    if not second:
        return first
    return {"system1": first, "system2": second[0], "p_s2_improv_over_s1": float(np.mean(sums[:, 1] < sums[:, 0]))}


def align(
    ref: Iterable[Any], hyp: Iterable[Any], eps_symbol: Any, sclite_mode: bool = False, merge_compounds: bool = False
) -> list[tuple[Any, Any]]:
    """Pairs of tokens, with `eps_symbol` in a gap. With `merge_compounds`, every token becomes a `str`.

    >>> align(["a", "note", "book"], ["notebook"], "*", merge_compounds=True)
    [('a', '*'), ('note book', 'notebook')]
    """
    ref, hyp = list(ref), list(hyp)
    if merge_compounds:
        ref, hyp, eps_symbol = [*map(str, ref)], [*map(str, hyp)], str(eps_symbol)
    line = _align_pair(ref, hyp, sclite_mode, merge_compounds)
    return list(zip(*build_aligned_rows(line, ref, hyp, eps_symbol), strict=True))


def _get_style(sclite_mode: bool) -> str:
    return "kaldi-sclite" if sclite_mode else "kaldi"


def _align_pair(ref: list[Any], hyp: list[Any], sclite_mode: bool, merge_compounds: bool) -> str:
    if merge_compounds:
        return _align_compounds([ref], [hyp], _get_style(sclite_mode))[0]
    return align_sequence_pair(ref, hyp, _get_style(sclite_mode))


def _parse_batch(sequences: Iterable[Iterable[Any]], name: str) -> list[list[Any]]:
    if isinstance(sequences, str):
        raise BatchError(f"{name} must be a batch of sequences; for one pair, use edit_distance")
    return [row if type(row) is list else list(row) for row in sequences]


def _align_batch(
    references: list[list[Any]], hypotheses: list[list[Any]], sclite_mode: bool, merge_compounds: bool
) -> list[str]:
    if len(references) != len(hypotheses):
        raise BatchError(f"refs has {len(references)} sequences, but there are {len(hypotheses)} hypotheses")
    align_function = _align_compounds if merge_compounds else align_sequences
    return align_function(references, hypotheses, _get_style(sclite_mode)) if references else []


def _align_compounds(references: list[list[Any]], hypotheses: list[list[Any]], style: str) -> list[str]:
    rows = references + hypotheses
    try:
        all_text = "".join(map("".join, rows))
    except TypeError:
        rows = [[*map(str, row)] for row in rows]
        all_text = "".join(chain.from_iterable(rows))
    pair_count = len(references)
    if not all(map(all, rows)):
        argument_index, index = divmod([*map(all, rows)].index(False), pair_count)
        raise InputError(
            f"{('reference', 'hypothesis')[argument_index]} {index} holds an empty word, which merge_compounds cannot "
            'align; split the text with split(), not split(" ")'
        )
    delimiter = find_unused_character(all_text)
    texts = [*map(delimiter.join, rows)]
    options = TextOptions("word", None, delimiter)
    if pair_count == 1:
        return [align_text_pair(texts[0], texts[1], options, style, True)]
    return align_texts(texts[:pair_count], texts[pair_count:], options, style, True, None)


def _count_errors(operations: str) -> int:
    return operations.count("I") + operations.count("D") + operations.count("S")


def _compute_normal_interval(rates: NDArray[np.float64]) -> dict[str, float]:
    mean, margin = float(rates.mean()), 1.96 * float(rates.std())
    return {"wer": mean, "ci95": margin, "ci95min": mean - margin, "ci95max": mean + margin}


def _summarise_operations(operations: str, length: int) -> dict[str, int | float]:
    insertions, deletions, substitutions = operations.count("I"), operations.count("D"), operations.count("S")
    total = insertions + deletions + substitutions
    rate = total / length if length else math.inf if total else 0.0
    return {
        "ins": insertions,
        "del": deletions,
        "sub": substitutions,
        "total": total,
        "ref_len": length,
        "err_rate": rate,
    }
