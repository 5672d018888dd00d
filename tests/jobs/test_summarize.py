import json

import numpy as np
import pytest

from ffas_fast import InputError, compare, evaluate, leaderboard, score, summarize_reports
from tests.commands import run_ffas_json

REFERENCE = ["a b c d"]
SYSTEMS = {"old": ["a b x x"], "new": ["a b c x"]}


def convert_to_version_0_2(summary):
    return {key: value for key, value in summary.items() if key not in ("settings", "schema_version", "verdict")}


def test_the_average_weights_test_sets_equally(tmp_path):
    compare(REFERENCE, SYSTEMS).save(tmp_path / "short")
    compare(REFERENCE * 9, {"new": REFERENCE * 9, "old": ["x"] * 9}).save(tmp_path / "long")
    saved = tmp_path / "long/ffas-compare.json"
    saved.write_text(json.dumps(convert_to_version_0_2(json.loads(saved.read_text()))))
    summary = run_ffas_json("summarize", f"first={tmp_path / 'short'}", tmp_path / "long", "--out", tmp_path / "out")
    assert summary["systems"]["old"]["test_sets"] == {"first": 0.5, "long": 1}
    assert [row["average"] for row in summary["systems"].values()] == [0.75, 0.125]
    assert r"\textbf{12.50\%}" in (tmp_path / "out/ffas-summarize.tex").read_text()
    assert summarize_reports([tmp_path / "short", saved]).summary["test_sets"] == ["short", "long"]


def test_reports_of_different_jobs_and_of_audio():
    board = leaderboard({name: score(REFERENCE, texts) for name, texts in SYSTEMS.items()})
    assert summarize_reports({"a": board, "b": board})["wer"].tolist() == [0.25, 0.25, 0.5, 0.5]
    reports = {"a": score(REFERENCE, SYSTEMS), "b": compare(REFERENCE, SYSTEMS)}
    assert summarize_reports(reports)["wer"].tolist() == [0.5, 0.5, 0.25, 0.25]
    clean = np.random.default_rng(0).normal(size=(2, 100))
    reports = {str(gain): evaluate(clean, gain * clean, metrics="l2,snr") for gain in (0.9, 0.99)}
    assert summarize_reports(reports, metric="snr").summary["systems"]["estimate"]["average"] == pytest.approx(30)


@pytest.mark.parametrize(
    ("systems", "options", "message"),
    [
        ({"old": ["a"], "other": ["a"]}, {}, r"different systems: only one has \['new', 'other'\]"),
        (SYSTEMS, {"normalize": "lower"}, "one has normalize:spoken, and the other normalize:lower"),
        (SYSTEMS, {"unit": "char"}, "no metric 'wer'"),
    ],
)
def test_reports_that_do_not_match_are_refused(systems, options, message):
    with pytest.raises(InputError, match=message):
        summarize_reports({"a": compare(REFERENCE, SYSTEMS), "b": compare(REFERENCE, systems, **options)})


def test_a_newer_schema_and_other_json_are_refused():
    with pytest.raises(InputError, match="upgrade ffas_fast"):
        summarize_reports({"a": compare(REFERENCE, SYSTEMS).summary | {"schema_version": 99}})
    with pytest.raises(InputError, match="is not a result"):
        summarize_reports({"a": {"systems": {}}})


def test_a_result_of_version_0_2_ranks_beside_a_new_one_and_its_speakers_are_resampled(tmp_path):
    reference = {f"spk{index % 7}-{index}": "a b" for index in range(28)}
    for name, text in ("old", "a x"), ("other", "x x"):
        score(reference, dict.fromkeys(reference, text), groups=False).save(tmp_path / name)  # 0.2 needed 10 speakers
        saved = tmp_path / name / "ffas-score.json"
        saved.write_text(json.dumps(convert_to_version_0_2(json.loads(saved.read_text()))))
    for other in score(reference, reference), tmp_path / "other":
        summary = leaderboard({"old": tmp_path / "old", "other": other}).summary
        assert (summary["resampled"]["count"], summary["differences"][0]["p_value"]) == (7, 2 / 2**7)
