import random

import pytest

from ffas_fast.compat import kaldialign as compat
from tests import corpora

ALPHABETS = [["a", "b", "ab", "ba", "aba"], ["a", " ", "a b", "b", "\0", "é", "*"], [1, 2, 12, -1]]
modes = pytest.mark.parametrize("modes", [(False, False), (True, False), (False, True), (True, True)])


@pytest.fixture(scope="module")
def original():
    return pytest.importorskip("kaldialign", reason="needs kaldialign, which has no build for some Python versions")


@modes
def test_random_pairs_match(original, modes):
    rng, references, hypotheses = random.Random(0), [], []
    for _ in range(400):
        alphabet = rng.choice(ALPHABETS)
        pair = [rng.choices(alphabet, k=rng.choice([0, 1, 3, 5, 8, 8, 20, 170, 200])) for _ in range(2)]
        gap = 0 if 1 in alphabet else "*"
        assert repr(compat.edit_distance(*pair, *modes)) == repr(original.edit_distance(*pair, *modes)), pair
        assert compat.align(*pair, gap, *modes) == original.align(*pair, gap, *modes), pair
        references.append(pair[0])
        hypotheses.append(pair[1])
    expected = original.batch_error_rate(references, hypotheses, *modes)
    assert compat.batch_error_rate(iter(references), map(tuple, hypotheses), *modes) == expected


@modes
def test_real_transcripts_match(original, data, modes):
    pair = [[text.split() for text in texts] for texts in corpora.read_librispeech(data, "baseline")]
    assert compat.batch_error_rate(*pair, *modes) == original.batch_error_rate(*pair, *modes)


def test_strings_tuples_and_empty_input_match(original):
    for pair in ("kitten", "sitting"), ([(1, 2), (3,)], [(3,)]), ([""], ["", "a"]):
        assert compat.edit_distance(*pair) == original.edit_distance(*pair)
    for pair in ([], []), (["ab", ""], ["b", "c"]):
        assert compat.batch_error_rate(*pair) == original.batch_error_rate(*pair)


@pytest.mark.parametrize("merge", [False, True])
def test_bootstrap_agrees_within_sampling_error(original, merge):
    rng = random.Random(1)
    references = [rng.choices(ALPHABETS[0], k=rng.randrange(12)) for _ in range(200)]
    first, second = (
        [[rng.choice(ALPHABETS[0]) if rng.random() < 0.2 else word for word in row] for row in references]
        for _ in range(2)
    )
    actual, expected = (
        package.bootstrap_wer_ci(references, first, second, merge_compounds=merge) for package in (compat, original)
    )
    assert list(actual) == list(expected)
    # Four standard errors of the difference between two runs of 10,000 replications.
    assert actual["p_s2_improv_over_s1"] == pytest.approx(expected["p_s2_improv_over_s1"], abs=0.03)
    for system in "system1", "system2":
        assert actual[system] == pytest.approx(expected[system], abs=0.05 * expected[system]["ci95"])
    single_system = compat.bootstrap_wer_ci(references, first, merge_compounds=merge)
    assert single_system == pytest.approx(expected["system1"], abs=0.05 * expected["system1"]["ci95"])
    assert single_system == compat.bootstrap_wer_ci(references, first, merge_compounds=merge)


def test_bootstrap_ties_match(original):
    same = ["ab", "cd"], ["ax", "cx"], ["xb", "xd"]
    assert compat.bootstrap_wer_ci(*same) == original.bootstrap_wer_ci(*same)


def test_bootstrap_rejects_invalid_input():
    for arguments in ("ab", "ab"), (["a"], ["a"], ["a", "b"]), (["a"], ["a"], None, 0), (["a"], ["a"], None, 9, -1):
        with pytest.raises(AssertionError, match=r"refs|replications"):
            compat.bootstrap_wer_ci(*arguments)
    with pytest.raises(ValueError, match="no tokens"):
        compat.bootstrap_wer_ci([""], ["a"])


def test_invalid_input_is_rejected():
    for pair in ("ab", "ab"), (["a"], ["a", "b"]):
        with pytest.raises(AssertionError, match="refs"):
            compat.batch_error_rate(*pair)
    with pytest.raises(TypeError, match="holds a list"):
        compat.edit_distance([["a"]], [["a"]])
    with pytest.raises(TypeError, match="holds a list"):
        compat.edit_distance(["a", ["b"]], ["a", ["b"]])
    with pytest.raises(ValueError, match="hypothesis 0 holds an empty word"):
        compat.edit_distance(["a"], ["a", ""], merge_compounds=True)
