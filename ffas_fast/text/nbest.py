"""Selection from n-best lists: the oracle hypothesis, and the hypothesis of minimum Bayes risk."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.arrays import check_label_order, is_tensor, to_numpy
from ffas_fast.batch.text import StringList, Text, TextLists, convert_to_list, flatten_text_lists, make_text_column
from ffas_fast.batch.threads import resolve_thread_count, run_chunks, split_by_cost
from ffas_fast.batch.tokens import MAX_CHUNK_PAIRS, TokenPairs, acquire_pairs
from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.kernels.text import HYPOTHESIS_START, MARGIN, REFERENCE_COUNT
from ffas_fast.kernels.text.myers import LANES
from ffas_fast.kernels.text.nbest import add_expected_edits, encode_list_words
from ffas_fast.kernels.text.vocabulary import SLOTS_PER_ENTRY
from ffas_fast.text.corpus import apply_python_normaliser, check_references
from ffas_fast.text.normalisers import Normalizer
from ffas_fast.text.rates import Edits, count_edits
from ffas_fast.text.tokeniser import WORD_SYMBOLS, Unit, get_tokeniser

MAX_LIST_LENGTH = MAX_CHUNK_PAIRS // 2
"""For `mbr_select`, which needs a whole list in one chunk."""

# Costs are in characters. Without its last list, a chunk has at most `MAX_LIST_LENGTH` hypotheses.
_HYPOTHESIS_OVERHEAD = 400
_MIN_CHUNK_COST, _MAX_CHUNK_COST = 300_000, _HYPOTHESIS_OVERHEAD * MAX_LIST_LENGTH
_TIE_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class OracleEdits(Edits):
    """The `Edits` of each list's best hypothesis, and its `index` in the list."""

    index: NDArray[np.int64]

    def __add__(self, other: Edits) -> Edits:
        total = super().__add__(other)
        if not isinstance(other, OracleEdits):
            return total
        return OracleEdits(total.edits, total.lengths, np.concatenate([self.index, other.index]))


def oracle_edits(
    reference: Text,
    nbest: Any,
    *,
    unit: Unit = "word",
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    remove_delimiter: bool = False,
    threads: int | None = None,
) -> OracleEdits:
    """The hypothesis with the fewest edits in each list, the first on a tie. Its `rate` is the oracle WER or CER.

    Args:
        nbest: A list of hypotheses for each reference. The lists may differ in length, but none may be empty.

    The other arguments are those of `count_edits`.

    >>> best = oracle_edits(["we left at noon", "go"], [["we left at one", "we left at noon"], ["no"]])
    >>> best.index, best.rate
    (array([1, 0]), 0.2)
    """
    check_label_order(reference, nbest, "reference and nbest")
    references, rows = make_text_column(reference, "reference"), convert_to_list(nbest, "nbest", "lists of hypotheses")
    is_one_list = isinstance(reference, str) and rows and isinstance(rows[0], str)
    strings, bounds = _flatten_nbest([rows] if is_one_list else rows)
    if len(references) != len(bounds) - 1:
        raise InputError(f"reference has {len(references)} items, but nbest has {len(bounds) - 1} lists")
    check_references(references, normalize)
    references, _ = apply_python_normaliser(references, normalize, delimiter)
    hypotheses, normalize = apply_python_normaliser(StringList(strings, "nbest's hypotheses"), normalize, delimiter)
    repeated = np.array(references.get_strings(slice(0, None)), object).repeat(np.diff(bounds)).tolist()
    counts = count_edits(
        repeated,
        hypotheses,
        unit=unit,
        normalize=normalize,
        delimiter=delimiter,
        remove_delimiter=remove_delimiter,
        threads=threads,
    )
    best_indices = _find_first_minima(counts.edits, bounds)
    return OracleEdits(counts.edits[best_indices], counts.lengths[best_indices], best_indices - bounds[:-1])


def mbr_select(
    nbest: Any,
    *,
    weights: Any = None,
    unit: Unit = "word",
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    remove_delimiter: bool = False,
    threads: int | None = None,
) -> NDArray[np.int64]:
    """Minimum Bayes risk decoding: the index in each list with the fewest expected edits, the first on a tie.

    A hypothesis's expected edits are its edit distances to every hypothesis of its list, times their weights.

    Args:
        nbest: A list of hypotheses for each utterance, from 1 to 2,048 in each.
        weights: A probability for each hypothesis, in lists of the same lengths. They need not sum to 1. Pass
            log-probabilities through a softmax first. None gives equal weights.

    The other arguments are those of `count_edits`.

    >>> nbest = [["he left at one", "we left at noon", "we left at one", "we left it one"]]
    >>> mbr_select(nbest), mbr_select(nbest, weights=[[0.1, 0.7, 0.1, 0.1]])
    (array([2]), array([1]))
    """
    strings, bounds = _flatten_nbest(convert_to_list(nbest, "nbest", "lists of hypotheses"))
    sizes = np.diff(bounds)
    if sizes.max() > MAX_LIST_LENGTH:
        raise InputError(
            f"nbest[{sizes.argmax()}] has {sizes.max():,} hypotheses, over the limit of {MAX_LIST_LENGTH:,}; "
            "keep the most probable, or merge duplicates and pass their counts as weights"
        )
    check_label_order(nbest, weights, "nbest and weights")
    flat_weights = np.ones(len(strings)) if weights is None else _validate_weights(weights, bounds)
    hypotheses, normalize = apply_python_normaliser(StringList(strings, "nbest's hypotheses"), normalize, delimiter)
    tokeniser = get_tokeniser(
        WORD_SYMBOLS if unit == "word" else unit, normalize, delimiter, bool(remove_delimiter), False
    )
    empty_column, risks = StringList([""] * len(strings), "nbest"), np.zeros(len(strings))

    def measure_lists(lists: slice) -> None:
        pairs, chunk = acquire_pairs(), slice(int(bounds[lists.start]), int(bounds[lists.stop]))
        tokeniser.fill_chunk(pairs, hypotheses, empty_column, chunk)
        _add_risks(pairs, bounds[lists.start : lists.stop + 1] - chunk.start, unit, flat_weights[chunk], risks[chunk])
        pairs.release()

    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    costs, threads = np.add.reduceat(lengths + _HYPOTHESIS_OVERHEAD, bounds[:-1]), resolve_thread_count(threads)
    run_chunks(
        measure_lists, split_by_cost(costs, threads, min_cost=_MIN_CHUNK_COST, max_cost=_MAX_CHUNK_COST), threads
    )
    return _find_first_minima(risks, bounds) - bounds[:-1]


def _add_risks(
    pairs: TokenPairs, bounds: NDArray[np.int64], unit: Unit, weights: NDArray[np.float64], risks: NDArray[np.float64]
) -> None:
    spans = pairs.spans[: pairs.count]
    max_list_size = int(np.add.reduceat(spans[:, REFERENCE_COUNT] + 1, bounds[:-1]).max())
    if unit == "word":
        tokens = pairs.scratch
        slots, ranges = np.empty(SLOTS_PER_ENTRY * max_list_size, np.uint32), np.empty((max_list_size, 2), np.int64)
        alphabet_size = encode_list_words(pairs.tokens, spans, bounds, slots, ranges, tokens)
    else:
        tokens = pairs.tokens
        alphabet_size = int(tokens[MARGIN : spans[-1, HYPOTHESIS_START]].max(initial=0)) + 1
    masks, carries = np.zeros(LANES * alphabet_size, np.uint64), np.empty(LANES * max_list_size, np.uint8)
    add_expected_edits(tokens, spans, bounds, weights, masks, carries, np.empty(LANES * pairs.count, np.int64), risks)


def _flatten_nbest(rows: list[Any]) -> TextLists:
    if not rows:
        raise InputError("nbest has no lists, so there is nothing to select")
    lists = flatten_text_lists(rows, "nbest", "hypotheses")
    if not (sizes := np.diff(lists.bounds)).all():
        raise InputError(f'nbest[{sizes.argmin()}] is empty; if nothing was recognised, give it the one hypothesis ""')
    return lists


def _validate_weights(weights: Any, bounds: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the flattened weights, scaled so that each list's maximum is 1."""
    rows = convert_to_list(
        to_numpy(weights, "weights") if is_tensor(weights) else weights, "weights", "lists of numbers"
    )
    if not {list, tuple}.issuperset(map(type, rows)):
        rows = [
            convert_to_list(row, f"weights[{index}]", "numbers, one for each hypothesis")
            for index, row in enumerate(rows)
        ]
    sizes, weight_counts = np.diff(bounds), np.fromiter(map(len, rows), np.int64, len(rows))
    if len(weight_counts) != len(sizes):
        raise InputError(f"weights has {len(weight_counts)} lists, but nbest has {len(sizes)}")
    if (weight_counts != sizes).any():
        row = (weight_counts != sizes).argmax()
        raise InputError(
            f"weights[{row}] has {weight_counts[row]} numbers, but nbest[{row}] has {sizes[row]} hypotheses"
        )
    values = to_numpy(list(chain.from_iterable(rows)), "weights")
    if values.dtype.kind not in "biuf" or values.ndim != 1:
        raise InputTypeError("weights must hold one number for each hypothesis")
    values = values.astype(np.float64)
    if (is_invalid := ~np.isfinite(values) | (values < 0)).any():
        position = is_invalid.argmax()
        row = np.searchsorted(bounds, position, "right") - 1
        raise InputError(
            f"weights[{row}][{position - bounds[row]}] is {values[position]}, but a weight must be finite and "
            "non-negative; pass log-probabilities through a softmax first"
        )
    maxima = np.maximum.reduceat(values, bounds[:-1])
    if not maxima.all():
        raise InputError(f"weights[{maxima.argmin()}] are all 0")
    scaled: NDArray[np.float64] = values / maxima.repeat(sizes)
    return scaled


def _find_first_minima(values: NDArray[Any], bounds: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the index in `values` of each list's first minimum. Values within `_TIE_TOLERANCE` are a tie."""
    thresholds = np.minimum.reduceat(values, bounds[:-1]) * (1 + _TIE_TOLERANCE)
    indices = np.flatnonzero(values <= thresholds.repeat(np.diff(bounds)))
    return indices[np.searchsorted(indices, bounds[:-1])]
