"""Error analysis: keywords, n-best lists, and `ffas compare` on a large test set."""

import json
import subprocess
import sys
from collections import Counter
from functools import partial

import jiwer
import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

import ffas_fast
from benchmarks import inputs
from benchmarks.process_rows import EARLIER_RELEASE, make_command, write_transcript_files
from benchmarks.row import Row, make_call
from ffas_fast.reference import text as reference_text

COMMON_WORD_COUNT = 2000


def make_rare_word_inputs(count):
    references, hypotheses = inputs.make_short_pairs(count)
    common = dict(Counter(" ".join(references).split()).most_common(COMMON_WORD_COUNT))
    return references, hypotheses, [sorted(set(text.split()).difference(common)) for text in references]


def compute_keyword_rates(references, hypotheses, keywords):
    errors = ffas_fast.keyword_errors(references, hypotheses, keywords)
    return errors.other.rate, errors.keyword.rate


def compute_jiwer_keyword_rates(references, hypotheses, keywords):
    output, errors, words = jiwer.process_words(references, hypotheses), [0, 0], [0, 0]
    aligned = zip(output.references, output.hypotheses, output.alignments, map(set, keywords), strict=True)
    for reference, hypothesis, chunks, item_keywords in aligned:
        for chunk in chunks:
            if chunk.type == "insert":
                for word in hypothesis[chunk.hyp_start_idx : chunk.hyp_end_idx]:
                    errors[word in item_keywords] += 1
                continue
            for word in reference[chunk.ref_start_idx : chunk.ref_end_idx]:
                words[word in item_keywords] += 1
                errors[word in item_keywords] += chunk.type != "equal"
    return errors[0] / words[0], errors[1] / words[1]


def make_nbest_lists(count, size):
    """Return `count` references, and for each `size` copies with 10% word errors."""
    references = inputs.make_short_pairs(count)[0]
    hypotheses = inputs.add_word_errors([text for text in references for _ in range(size)], 0.1)
    return references, [hypotheses[start : start + size] for start in range(0, count * size, size)]


def compute_rapidfuzz_oracle(references, nbest):
    return [
        min(Levenshtein.distance(words, hypothesis.split()) for hypothesis in hypotheses)
        for words, hypotheses in zip(map(str.split, references), nbest, strict=True)
    ]


def select_rapidfuzz_mbr(references, nbest):
    lists = (list(map(str.split, hypotheses)) for hypotheses in nbest)
    return [np.argmin(cdist(words, words, scorer=Levenshtein.distance).sum(axis=1)) for words in lists]


def select_reference_mbr(references, nbest):
    return [reference_text.mbr_select(list(map(str.split, hypotheses)), [1] * len(hypotheses)) for hypotheses in nbest]


def write_two_systems(count):
    references, hypotheses = inputs.make_short_pairs(count)
    return write_transcript_files([references, hypotheses, inputs.add_word_errors(references, 0.05)])


def get_system_rates(report):
    return [system["wer"] for system in report["systems"].values()]


def prepare_previous_compare(*paths):
    """`python -m` searches the working directory first, so it imports the previous release."""
    arguments = [sys.executable, "-m", "ffas_fast", "compare", *paths, "--json"]
    return lambda: get_system_rates(json.loads(subprocess.check_output(arguments, cwd=EARLIER_RELEASE)))


ROWS = [
    Row(
        "`keyword_errors`, 18,000 pairs",
        partial(make_rare_word_inputs, 18_000),
        make_call(compute_keyword_rates),
        {"jiwer's alignments and a loop": make_call(compute_jiwer_keyword_rates)},
        target=20,
    ),
    Row(
        "`oracle_edits`, 3,000 lists of 20",
        partial(make_nbest_lists, 3000, 20),
        make_call(lambda references, nbest: ffas_fast.oracle_edits(references, nbest).edits),
        {"rapidfuzz on word lists": make_call(compute_rapidfuzz_oracle)},
        target=5,
    ),
    Row(
        "`mbr_select`, 3,000 lists of 20",
        partial(make_nbest_lists, 3000, 20),
        make_call(lambda references, nbest: ffas_fast.mbr_select(nbest)),
        {"rapidfuzz `cdist` on word lists": make_call(select_rapidfuzz_mbr)},
        make_call(select_reference_mbr),
        target=5,
    ),
]
if EARLIER_RELEASE:
    ROWS.append(
        Row(
            "`ffas compare`, two systems, 1,000,000 utterances",
            partial(write_two_systems, 1_000_000),
            make_command("compare", get_system_rates),
            {"the previous release": prepare_previous_compare},
            target=3,
        )
    )
