"""The distance kernels against the reference implementation and rapidfuzz, and every input type of `edit_distance`."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from ffas_fast import FfasError, edit_distance
from ffas_fast.batch.sequences import fill_sequence_pair
from ffas_fast.batch.tokens import TokenPairs
from ffas_fast.reference import text as reference_text
from ffas_fast.text.levenshtein import compute_unit_distances

seeds = st.integers(0, 2**32)


def make_noisy_pair(rng, length, alphabet, error_rate):
    """Return random tokens and a copy with random edits, whose ends differ so that no affix is trimmed."""
    reference = rng.integers(alphabet, size=length)
    hypothesis = np.repeat(reference, rng.choice(3, length, p=[error_rate / 3, 1 - 2 * error_rate / 3, error_rate / 3]))
    hypothesis = np.where(rng.random(len(hypothesis)) < error_rate / 3, rng.integers(alphabet), hypothesis)
    hypothesis[:1] = hypothesis[-1:] = alphabet
    return reference, hypothesis


@settings(max_examples=40)
@given(
    seed=seeds,
    lengths=st.lists(st.sampled_from([0, 1, 2, 9, 63, 64, 65, 127, 128, 129]), min_size=1, max_size=11),
    alphabet=st.sampled_from([2, 30]),
    costs=st.just((1, 1, 1)) | st.tuples(*[st.integers(0, 5)] * 3) | st.tuples(*[st.integers(0, 2**31 - 1)] * 3),
)
def test_short_pairs_match_reference_implementation(seed, lengths, alphabet, costs):
    rng = np.random.default_rng(seed)
    references = [rng.integers(alphabet, size=length) for length in lengths]
    hypotheses = [rng.integers(alphabet, size=length) for length in rng.permutation(lengths)]
    expected = [
        reference_text.edit_distance(a.tolist(), b.tolist(), costs) for a, b in zip(references, hypotheses, strict=True)
    ]
    assert edit_distance(references, hypotheses, costs=costs).tolist() == expected


@pytest.mark.parametrize("length", [511, 512, 513, 1023, 1024, 1025, 1536, 1537])
def test_long_pairs_match_reference_implementation(length):
    reference, hypothesis = make_noisy_pair(np.random.default_rng(length), length, 4, 0.2)
    assert edit_distance(reference, hypothesis) == reference_text.edit_distance(reference.tolist(), hypothesis.tolist())


@settings(max_examples=300)
@given(
    seed=seeds,
    length=st.integers(200, 6000),
    alphabet=st.sampled_from([1, 2, 5, 30, 5000]),
    error_rate=st.sampled_from([0, 0.005, 0.03, 0.2, 0.6, 1]),
    skips=st.integers(0, 3),
)
def test_band_contains_the_optimal_path(seed, length, alphabet, error_rate, skips):
    rng = np.random.default_rng(seed)
    pair = list(make_noisy_pair(rng, length, alphabet, error_rate))
    for index in rng.integers(2, size=skips):
        start = rng.integers(len(pair[index]) + 1)
        pair[index] = np.delete(pair[index], slice(start, start + int(length ** rng.random())))
    assert edit_distance(*pair) == Levenshtein.distance(pair[0].tolist(), pair[1].tolist())


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
def test_padded_batches_on_any_number_of_threads(threads):
    rng = np.random.default_rng(0)
    padded = rng.integers(3, size=(2, 3000, 1200))
    lengths = (1200 ** rng.random((2, 3000))).astype(int) - 1
    rows = [
        [row[:length].tolist() for row, length in zip(*rows_and_lengths, strict=True)]
        for rows_and_lengths in zip(padded, lengths, strict=True)
    ]
    distances = edit_distance(*padded, reference_lengths=lengths[0], hypothesis_lengths=lengths[1], threads=threads)
    assert distances.dtype == np.int64
    assert distances.tolist() == [*map(Levenshtein.distance, *rows)]
    assert edit_distance(*rows, threads=threads).tolist() == distances.tolist()


def test_more_empty_pairs_than_a_chunk_holds():
    assert edit_distance(np.zeros((20_000, 0), int), np.zeros((20_000, 1), int)).tolist() == [1] * 20_000


@settings(max_examples=60)
@given(
    seed=seeds,
    length=st.integers(1100, 4000),
    error_rate=st.sampled_from([0.03, 0.2, 1]),
    cap_ratio=st.sampled_from([0, 0.5, 0.99, 1, 2]),
)
def test_capped_sweep_is_exact_within_cap_and_an_upper_bound_beyond(seed, length, error_rate, cap_ratio):
    reference, hypothesis = (
        tokens.tolist() for tokens in make_noisy_pair(np.random.default_rng(seed), length, 30, error_rate)
    )
    distance, pairs = Levenshtein.distance(reference, hypothesis), TokenPairs()
    fill_sequence_pair(pairs, reference, hypothesis, False)
    actual = compute_unit_distances(pairs, int(cap_ratio * distance * min(len(reference), len(hypothesis)))).item()
    assert actual == distance if cap_ratio >= 1 else actual >= distance


@pytest.mark.parametrize("threads", [1, 2])
def test_long_pair_among_more_short_pairs_than_a_chunk_holds(threads):
    long_row, ref_row, hyp_row = np.zeros(4_000_000, np.int8), np.array([1]), np.array([2])
    distances = edit_distance([long_row] + [ref_row] * 10_000, [long_row[3:]] + [hyp_row] * 10_000, threads=threads)
    assert distances.tolist() == [3] + [1] * 10_000


@given(*[st.lists(st.sampled_from([0, 1, -1, -2, 2**20, 2**32, 2**32 + 1, 2**61 - 1, -(2**63)]), max_size=12)] * 2)
def test_integers_are_compared_in_all_64_bits(reference, hypothesis):
    expected = reference_text.edit_distance(reference, hypothesis)
    assert edit_distance(reference, hypothesis) == expected
    assert edit_distance(np.array(reference, np.int64), np.array(hypothesis, np.int64)) == expected


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected"),
    [
        ([-1], [-2], 1),
        ("Ab  c", "ab c", 2),
        ("\ud800", "\ud801", 1),
        (["the", "cat"], ["the", "hat", "sat"], 2),
        (np.array(["the", "cat"]), ("the", "hat"), 1),
        ([], [1, 2], 2),
        ([], [], 0),
        ([2**70], [2**70 + 2**61 - 1], 1),
        (["1"], [1], 1),
        (np.array([2**64 - 1], np.uint64), np.array([-1]), 1),
        (np.array([200, 3], np.uint8), [200, 3], 0),
        (np.arange(10, dtype=">i2")[::2], range(0, 10, 2), 0),
    ],
)
def test_one_pair_returns_an_int(reference, hypothesis, expected):
    distance = edit_distance(reference, hypothesis)
    assert type(distance) is int
    assert distance == expected


def test_costs_are_substitution_deletion_insertion():
    assert edit_distance([[1], [1], []], [[2], [], [2]], costs=(2, 3, 5)).tolist() == [2, 3, 5]


def test_tensors():
    torch = pytest.importorskip("torch")
    reference, hypothesis = torch.tensor([[1, 2, 3], [4, 0, 0]]), torch.tensor([[1, 3], [4, 9]], dtype=torch.int32)
    assert edit_distance(reference, hypothesis, reference_lengths=torch.tensor([3, 1])).tolist() == [1, 1]
    assert edit_distance(list(reference), [[1, 2, 3], [4]]).tolist() == [0, 2]
    with pytest.raises(TypeError, match="reference holds a Tensor"):
        edit_distance(list(reference[0]), list(reference[0]))


@pytest.mark.parametrize(
    ("reference", "hypothesis", "options", "message"),
    [
        ([[1], [2]], [[1]], {}, "reference has 2 items, but hypothesis has 1"),
        ([[1], [2]], [1, 2], {}, "reference is a batch of 2, but hypothesis is one sequence"),
        ([[1], None], [[1], [2]], {}, "reference[1] must be a sequence of tokens, not NoneType"),
        ([None, [1]], [None, [1]], {}, "reference holds a list"),
        ([None, [1]], [None, [2]], {}, "reference holds a list"),
        ([["a", [1], "b"]], [["a", [1], "b"]], {}, "reference[0] holds a list"),
        ([[1], [2]], [[1], [[2]]], {}, "hypothesis[1] holds a list"),
        ({1: 2}, {1: 3}, {}, "not dict"),
        ({1}, {1}, {}, "not set"),
        (np.ones((2, 3)), np.ones((2, 3)), {}, "integer tokens, not float64"),
        (np.ones((2, 3, 4), int), np.ones((2, 3), int), {}, "shape (2, 3, 4)"),
        (np.ones((0, 3), int), np.ones((0, 3), int), {}, "no items"),
        (np.ones((2, 3), int), np.ones((2, 3), int), {"reference_lengths": [3, 4]}, "reference_lengths[1] is 4"),
        (np.ones((2, 3), int), np.ones((2, 3), int), {"hypothesis_lengths": [-1, 1]}, "hypothesis_lengths[0] is -1"),
        (np.ones((2, 3), int), np.ones((2, 3), int), {"reference_lengths": [3]}, "shape (1,)"),
        (np.ones((2, 3), int), np.ones((2, 3), int), {"reference_lengths": [1.0, 0.5]}, "whole numbers"),
        ("a", "b", {"costs": (1, 1)}, "costs must be"),
        ("a", "b", {"costs": (1, -1, 1)}, "costs must be"),
        ("a", "b", {"costs": (0.5, 1, 1)}, "costs must be"),
    ],
)
def test_invalid_input_error_names_the_cause(reference, hypothesis, options, message):
    with pytest.raises(FfasError, match=re.escape(message)):
        edit_distance(reference, hypothesis, **options)
