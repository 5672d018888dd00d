import random
import re
import shutil
import subprocess

import numpy as np
import pytest

from ffas_fast import compare, score
from ffas_fast.errors import InputError
from ffas_fast.reference.alignment import expand_alternatives
from ffas_fast.reference.text import edit_distance

SCLITE_COSTS = [0, 4, 3, 3]


def generate_transcript(rng, depth, words="abcdefgh"):
    def generate_item():
        if depth and rng.random() < 0.3:
            alternatives = [generate_transcript(rng, depth - 1, words) or "@" for _ in range(rng.randint(2, 3))]
            return "{ " + " / ".join(alternatives) + " }"
        return rng.choice(words)

    return " ".join(generate_item() for _ in range(rng.randint(0, 2 + depth)))


def write_trn_files(directory, pairs):
    paths = directory / "reference.trn", directory / "hypothesis.trn"
    for path, texts in zip(paths, zip(*pairs, strict=True), strict=True):
        path.write_text("".join(f"{text} (s1-u{index:04})\n" for index, text in enumerate(texts)))
    return paths


def compute_minimum_distance(reference, hypothesis):
    return min(
        edit_distance(reference_text.split(), hypothesis_text.split())
        for reference_text in expand_alternatives(reference)
        for hypothesis_text in expand_alternatives(hypothesis)
    )


def test_selected_alternatives_match_reference_implementation(tmp_path):
    rng = random.Random(0)
    pairs = [(generate_transcript(rng, 2), generate_transcript(rng, 1)) for _ in range(300)]
    expected = [compute_minimum_distance(*pair) for pair in pairs]
    assert score(*write_trn_files(tmp_path, pairs))["word_errors"].tolist() == expected


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs sclite, from Debian's sctk package")
def test_counts_match_sclite(tmp_path):
    rng = random.Random(1)
    pairs = [(f"x {generate_transcript(rng, 2)}", " ".join(rng.choices("xabcdefgh", k=4))) for _ in range(1000)]
    reference, hypothesis = write_trn_files(tmp_path, pairs)
    command = ["sctk", "sclite", "-r", reference, "trn", "-h", hypothesis, "trn", "-i", "spu_id", "-o", "pra", "stdout"]
    lines = re.findall(r"\(#C #S #D #I\) (.*)", subprocess.check_output(command, text=True))
    expected = np.array([line.split() for line in lines], int)
    report = compare(reference, hypothesis, style="sclite")
    hits = report["words"] - report["substitutions"] - report["deletions"]
    actual = np.column_stack([hits, report["substitutions"], report["deletions"], report["insertions"]])
    np.testing.assert_array_equal(actual @ SCLITE_COSTS, expected @ SCLITE_COSTS)
    # sclite adds 0.001 for each @ in floating point, so rounding can break a tie between alignments of equal cost.
    mismatches = np.flatnonzero((actual != expected).any(axis=1))
    assert [(*pairs[index], actual[index].tolist(), expected[index].tolist()) for index in mismatches] == [
        ("x e b { e d f / { d g / @ / g g } / { @ / g } } d", "b c x h", [0, 4, 0, 0], [1, 1, 2, 2])
    ]


def test_alternatives_and_reference_length_are_selected_per_system(tmp_path):
    reference = tmp_path / "reference.trn"
    reference.write_text("{ Do not / don’t } go and/or {uh/@} (S1-U1)\nstop (S1-U2)", "utf-8")
    systems = {
        "long": {"s1-u1": "do not go and or uh", "s1-u2": "top"},
        "short": {"s1-u1": "don't go and or", "s1-u2": "top"},
    }
    rows = score(reference, systems).summary["conditions"].values()
    assert [(row["wer"], row["words"]) for row in rows] == [(1 / 7, 7), (1 / 5, 5)]
    assert compare(reference, systems).summary["differences"][0]["difference"] == pytest.approx(1 / 5 - 1 / 7)


def test_unclosed_brace_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"s1-u0000: a \{ is not closed"):
        score(*write_trn_files(tmp_path, [("{ a / b c", "a")]))
