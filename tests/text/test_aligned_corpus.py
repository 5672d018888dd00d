import pickle
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ffas_fast import align, align_all
from ffas_fast.batch.text import make_text_columns
from ffas_fast.reference import alignment as reference_alignment
from ffas_fast.text.aligned_corpus import AlignedCorpus
from ffas_fast.text.corpus import TextOptions

sentences = st.lists(st.sampled_from(["a", "b", "ab", "C", "今天", "|", "\ud800"]), max_size=8).map(" ".join)
corpora = st.lists(st.tuples(sentences, sentences), min_size=1, max_size=4)


def rank_confusions(frequencies, max_count):
    ranked = sorted(frequencies.items(), key=lambda item: (-item[1], item[0][0] or "", item[0][1] or ""))
    return [(*pair, frequency) for pair, frequency in ranked[:max_count]]


@given(
    corpora,
    st.sampled_from([("word", False), ("word", True), ("char", False)]),
    st.sampled_from(["jiwer", "sclite"]),
    st.sampled_from([None, "|"]),
    st.sampled_from([2, 100]),
)
def test_confusions_and_runs_match_reference_implementation(pairs, unit_and_merge, style, delimiter, max_count):
    columns, (unit, merge) = list(zip(*pairs, strict=True)), unit_and_merge
    aligned = AlignedCorpus(*make_text_columns(*columns), TextOptions(unit, "spoken", delimiter), style, merge, None)
    alignments = align_all(*columns, unit=unit, style=style, merge_compounds=merge, delimiter=delimiter)
    frequencies = sum(
        (
            reference_alignment.count_confusions(alignment.reference, alignment.hypothesis, alignment.operations)
            for alignment in alignments
        ),
        Counter(),
    )
    assert aligned.find_top_confusions(max_count) == rank_confusions(frequencies, max_count)
    for letter in "ID":
        expected = [
            (item, *run)
            for item, alignment in enumerate(alignments)
            for run in reference_alignment.find_runs(alignment.operations, letter)
        ]
        assert list(zip(*aligned.find_runs(letter, 2), strict=True)) == [run for run in expected if run[1] >= 2]


def test_confusions_are_summed_across_chunks():
    references, hypotheses = np.random.default_rng(0).integers(0, 60, (2, 20_000)).astype(str).tolist()
    aligned = AlignedCorpus(
        *make_text_columns(references, hypotheses), TextOptions("word", "spoken", None), "jiwer", False, 3
    )
    frequencies = Counter(pair for pair in zip(references, hypotheses, strict=True) if pair[0] != pair[1])
    assert aligned.find_top_confusions(20) == rank_confusions(frequencies, 20)


@given(sentences, sentences, st.booleans())
def test_step_has_token_indices(reference, hypothesis, merge):
    alignment = align(reference, hypothesis, merge_compounds=merge)
    steps = pickle.loads(pickle.dumps(list(alignment)))
    for attribute in "reference", "hypothesis":
        index = 0
        for step in steps:
            token = getattr(step, attribute)
            assert getattr(step, f"{attribute}_index") == (None if token is None else index)
            index += len((token or "").split())
        assert index == len(getattr(alignment, attribute))


def test_step_is_a_three_element_tuple():
    [step] = align("cat", "hat")
    assert step == ("substitution", "cat", "hat")
    assert step._asdict() == {"kind": "substitution", "reference": "cat", "hypothesis": "hat"}
