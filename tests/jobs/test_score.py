import json

import numpy as np
import pandas as pd
import pytest

from ffas_fast import leaderboard
from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.jobs.scoring.score import score
from ffas_fast.reference import text as reference_text
from tests.corpora import read_earnings

REFERENCE = ["a b c d", "e"]
HYPOTHESES = {"near": ["A b c d", "e"], "far": ["a x c", "e"]}


def test_librispeech_needs_no_options(data):
    directory = data / "transcripts/librispeech"
    expected = {"baseline": (0.0365376, 0.0132526), "nnlm": (0.0279025, 0.0113203), "biased": (0.0198189, 0.0081945)}
    summary = score(directory / "reference.tsv", {name: str(directory / f"{name}.tsv") for name in expected}).summary
    assert summary["ffas"] == pytest.approx(0.9726810, abs=5e-8)
    assert (summary["words"], summary["worst_condition"]) == (52576, "baseline")
    for name, row in summary["conditions"].items():
        assert (row["wer"], row["cer"]) == pytest.approx(expected[name], abs=5e-8)


def test_aishell_needs_no_options(data):
    directory = data / "transcripts/aishell"
    summary = score(directory / "reference.txt", directory / "hypothesis.txt").summary
    assert summary["conditions"]["hypothesis"]["cer"] == pytest.approx(0.0148208, abs=5e-8)


def test_earnings_calls_need_no_options(data):
    directory = data / "transcripts/earnings21"
    report = score(directory / "reference.text", directory / "google.text")
    assert report["id"][0] == "4320211"
    assert report.summary["words"] == sum(
        len(reference_text.split_words(text)) for text in read_earnings(data, "google")[0]
    )


def test_conditions_and_items():
    report = score(pd.Series(REFERENCE), HYPOTHESES)
    assert report.ffas == pytest.approx(1 / 1.2)
    assert report.summary["conditions"]["far"]["robustness"] == pytest.approx(1 / 1.4)
    assert report["wer"].tolist() == [0, 0, 0.5, 0]
    row = report.to_pandas().iloc[2]
    assert (row.condition, row.id, row.word_errors, row.hypothesis) == ("far", 0, 2, "a x c")


@pytest.mark.parametrize("weights", [[1, 3], {"far": 3, "near": 1}, pd.Series({"far": 3, "near": 1})])
def test_weights(weights):
    report = score(REFERENCE, HYPOTHESES, weights=weights)
    assert report.ffas == pytest.approx(1 / 1.3)
    assert "weights:1.0,3.0" in report.signature


def test_mappings_join_by_id_with_or_without_a_name():
    reference, hypothesis = {"x": "a b", "y": ""}, {"y": "c", "x": "a b"}
    assert score(reference, hypothesis).ffas == score(reference, {"far": hypothesis}).ffas == 1 / 1.5
    np.testing.assert_equal(score(reference, hypothesis)["wer"], [0, np.nan])


def test_a_normaliser_is_used_and_named():
    report = score(REFERENCE, HYPOTHESES, normalize=str.strip)
    assert "normalize:str.strip" in report.signature
    assert report.summary["conditions"]["near"]["wer"] == 0.2


@pytest.mark.filterwarnings("error")
def test_rates_above_one_are_not_taken_for_percentages():
    assert score(["yes"], ["no no no"]).ffas == 0.25


def write_manifest(path, *rows):
    path.write_text("\n".join(json.dumps({"id": index, **row}) for index, row in enumerate(rows)))
    return path


def test_speed_is_a_sum_over_a_sum(tmp_path):
    reference = write_manifest(tmp_path / "r.jsonl", {"text": "a", "duration": 10}, {"text": "b", "duration": 2})
    far = write_manifest(tmp_path / "far.jsonl", {"pred_text": "a", "time": 1}, {"pred_text": "x", "time": 2})
    summary = score(reference, far, speed_weight=1).summary
    assert (summary["rtfx"], summary["conditions"]["far"]["smooth_speed"]) == (4, 0.8)
    assert (summary["ffas"], summary["ffas_with_speed"]) == pytest.approx((1 / 1.5, 2 / (1.5 + 1.25)))
    for times, message in [((1, None), "line 2: 'time'"), ((1, -1), "negative"), ((0, 0), "no RTFx")]:
        with pytest.raises(InputError, match=message):
            score(reference, write_manifest(far, *({"pred_text": "a", "time": time} for time in times)))


@pytest.mark.parametrize(
    ("reference", "hypotheses", "options", "message"),
    [
        (REFERENCE, {}, {}, "at least one"),
        ([], [], {}, "no utterances"),
        ([""], [""], {}, "no words"),
        (REFERENCE, {"far": ["a"]}, {}, "has 2 utterances but hypothesis 'far' has 1"),
        (REFERENCE, {"far": "absent.tsv"}, {}, "cannot read absent.tsv"),
        ({"x": "a"}, ["a"], {}, "has ids"),
        ({"x": "a"}, {"x": None}, {}, r"\['x'\] must be text"),
        (REFERENCE, HYPOTHESES, {"weights": [1]}, "2 conditions"),
        (REFERENCE, HYPOTHESES, {"weights": {"near": 1}}, "the conditions are"),
        (REFERENCE, HYPOTHESES, {"speed_weight": 1}, "duration and time"),
        (REFERENCE, HYPOTHESES, {"speed_weight": -1}, "not negative"),
        (REFERENCE, HYPOTHESES, {"format": "xml"}, "format must be"),
    ],
)
def test_bad_input(reference, hypotheses, options, message):
    with pytest.raises((InputError, InputTypeError), match=message):
        score(reference, hypotheses, **options)


def test_mandarin_gets_its_character_error_rate_as_wer(data):
    directory = data / "transcripts/aishell"
    assert score(directory / "reference.txt", directory / "hypothesis.txt").ffas == pytest.approx(
        1 / 1.0148208, abs=5e-8
    )


def test_the_near_condition_is_the_baseline_wherever_it_stands():
    summary = score(REFERENCE, {"far": HYPOTHESES["far"], "Near": HYPOTHESES["near"]}).summary
    assert [row["robustness"] for row in summary["conditions"].values()] == pytest.approx([1 / 1.4, 1])
    assert summary["baseline"] == "Near"


def test_unit_style_and_compounds():
    assert score(["a note book"], ["a notebook"], merge_compounds=True).ffas == 1
    assert score(["p q r a b"], ["a b x y z"], style="sclite").summary["conditions"]["hypothesis"]["wer"] == 1.2
    report = score(["abcd"] * 2, ["abcx", "abcd"], unit="char")
    assert (report.ffas, str(report).split()[1]) == (pytest.approx(1 / 1.125), "CER")
    assert leaderboard({"a": report}).summary["models"][0]["ffas"] == report.ffas
    with pytest.raises(InputError, match="cannot be ranked together"):
        leaderboard({"a": report, "b": score(["abcd"] * 2, ["abcx", "abcd"])})


@pytest.mark.parametrize("labels", [["x", "y"], [7, 3]])
def test_series_are_joined_by_label(labels):
    reference, groups = pd.Series(REFERENCE, labels), pd.Series(["ann", "bo"], labels)
    report = score(reference, reference[::-1], groups=groups[::-1])
    assert (report.ffas, report["group"].tolist()) == (1, ["ann", "bo"])


def test_groups_by_position_follow_skipped_utterances():
    report = score({"x": "a", "y": "b", "z": "c"}, {"z": "c", "y": "b"}, missing="skip", groups=[1, 2, 3])
    assert report["group"].tolist() == [2, 3]


def test_speakers_are_resampled_where_enough_are_known(tmp_path):
    def get_resampled(reference, **options):
        result = score(reference, reference, **options).summary["resampled"]
        return result["count"], result["from"]

    frame = pd.DataFrame({"id": [f"s{n % 10}_{n}" for n in range(60)], "text": "a"})
    frame.to_csv(path := tmp_path / "r.csv", index=False)
    assert get_resampled(path) == (10, "the ids' prefixes")
    assert get_resampled(path, groups=False) == (60, None)
    (tmp_path / "utt2spk").write_text("".join(f"{name} {n % 12}\n" for n, name in enumerate(frame.id)))
    assert get_resampled(path) == (12, "utt2spk")
    for speakers, expected in (
        (30, (30, "the speaker column")),
        (6, (6, "the speaker column")),
        (60, (60, None)),
        (5, (60, None)),
    ):
        frame.assign(speaker=np.arange(60) % speakers).to_csv(path, index=False)
        assert get_resampled(path) == expected


def test_default_intervals_cover_the_truth_when_speakers_differ():
    random, ids = np.random.default_rng(0), [f"spk{n // 60:02}-{n:04}" for n in range(2400)]
    reference, covered = dict.fromkeys(ids, "a " * 10), []
    for _ in range(150):
        errors = random.binomial(10, random.beta(4, 36, 40).repeat(60))
        report = score(
            reference, dict(zip(ids, ("a " * (10 - count) for count in errors), strict=True)), replications=400
        )
        low, high = report.summary["conditions"]["hypothesis"]["interval"]
        covered.append(low <= 0.1 <= high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.05)
