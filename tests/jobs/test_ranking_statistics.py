import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest

from ffas_fast import InputError, compare, leaderboard, score
from ffas_fast.jobs.demo import SAMPLE

OLD = Path(__file__).parent / "fixtures/version-0.1/ranked"


def score_model(errors, ids=None, **options):
    """A model with so many errors in each condition's utterances of ten words."""
    ids = ids or [f"u{index}" for index in range(len(next(iter(errors.values()))))]
    hypotheses = {
        condition: {key: "x " * count + "a " * (10 - count) for key, count in zip(ids, counts, strict=True)}
        for condition, counts in errors.items()
    }
    return score(dict.fromkeys(ids, "a " * 10), hypotheses, **options)


def test_neighbours_are_marked_only_if_the_test_cannot_tell_them_apart():
    base = np.random.default_rng(0).integers(1, 4, 40)
    close = np.roll(base, 1) + (np.arange(40) == 0)
    errors = {"best": base, "close": close, "poor": base + 4}
    models = {name: score_model({"near": item, "far": item + 1}) for name, item in errors.items()}
    report = leaderboard(models)
    assert report["tied_with_next"].tolist() == [True, False, None]
    assert "1 ≈" in report.to_text()
    assert "2 ≈" not in report.to_text()
    for model in report.summary["models"]:
        assert model["ffas_interval"] == models[model["name"]].summary["ffas_interval"]
    assert len(report.summary["differences"]) == 3
    for item in report.summary["differences"]:
        assert item["difference"] == pytest.approx(models[item["system"]].ffas - models[item["baseline"]].ffas)
        assert (item["interval"][0] > 0) == item["significant"] == (item["baseline"] == "poor")
    assert leaderboard(dict(reversed(models.items()))).summary == report.summary


def test_the_p_value_is_that_of_swapping_whole_utterances_between_the_models():
    one, other = np.random.default_rng(1).integers(0, 6, (2, 2, 9))
    changes = np.array([1, 3]) @ (one - other)
    totals = np.array(list(itertools.product([-1, 1], repeat=9))) @ changes
    models = {name: score_model({"near": item[0], "far": item[1]}) for name, item in {"a": one, "b": other}.items()}
    [result] = leaderboard(models, weights=[1, 3]).summary["differences"]
    assert result["p_value"] == np.mean(abs(totals) >= abs(changes.sum()))


def test_copies_of_a_condition_add_no_evidence():
    errors = np.random.default_rng(2).integers(0, 6, (2, 30))
    [once], [thrice] = (
        leaderboard({str(i): score_model(dict.fromkeys(names, item)) for i, item in enumerate(errors)}).summary[
            "differences"
        ]
        for names in ("a", "abc")
    )
    assert thrice["interval"] == pytest.approx(once["interval"])
    assert thrice["p_value"] == pytest.approx(once["p_value"], abs=0.02)


def test_saved_directories_give_the_same_as_reports_and_keep_their_speakers(tmp_path):
    ids = [f"={speaker}-{index}" for speaker in range(12) for index in range(3)]
    errors = np.random.default_rng(3).integers(0, 6, (2, 36))
    models = {"a": score_model({"-5 dB": errors[0]}, ids), "b": score_model({"-5 dB": errors[1][::-1]}, ids[::-1])}
    for name, report in models.items():
        report.save(tmp_path / name)
    directories = {"a": tmp_path / "a", "b": tmp_path / "b/ffas-score.json"}
    summary = leaderboard(directories).summary
    assert summary == leaderboard(models).summary
    assert summary["resampled"]["count"] == 12
    assert leaderboard(directories, groups=False).summary["resampled"]["count"] == 36
    assert leaderboard(directories, groups={key: key[-1] for key in ids}).summary["resampled"]["count"] == 3
    with pytest.raises(InputError, match="different groups"):
        leaderboard(directories | {"c": score_model({"-5 dB": errors[0]}, ids, group_pattern=".$")})


def test_counts_that_cannot_be_paired_give_no_test(tmp_path):
    first, second = score_model({"near": [0, 1, 2]}), score_model({"near": [3, 1, 2]})
    first.save(tmp_path / "first")
    second.save(tmp_path / "stale")
    shutil.copy(tmp_path / "first/ffas-score.csv", tmp_path / "stale")
    for other, cause in [
        (second.summary, "score --out"),
        (tmp_path / "stale", "does not add up"),
        (score_model({"near": [3, 1, 2]}, ["v0", "v1", "v2"]), "not those of a"),
    ]:
        summary = leaderboard({"a": first, "b": other}).summary
        assert (summary["differences"], summary["models"][0]["tied_with_next"]) == ([], None)
        assert summary["models"][1]["ffas_interval"] == second.summary["ffas_interval"]
        assert cause in summary["notes"][0]
    assert (
        leaderboard({"a": score_model({"near": [0, 1], "far": [2, 5]}).summary}, weights=[1, 2]).summary["models"][0][
            "ffas_interval"
        ]
        is None
    )


def test_many_models_are_tested_against_their_neighbours_only():
    models = {f"m{count:02}": score_model({"near": [count] * 12}, replications=1000) for count in range(11)}
    pairs = [(item["system"], item["baseline"]) for item in leaderboard(models).summary["differences"]]
    assert pairs == list(itertools.pairwise(models))


def test_results_of_version_0_1_rank_and_are_tested_but_only_beside_their_normaliser():
    old = {"weak": OLD / "weak", "strong": OLD / "strong"}
    report = leaderboard(old)
    assert (report["name"].tolist(), report["tied_with_next"].tolist()) == (["strong", "weak"], [False, None])
    [far] = leaderboard(old, conditions=["far"]).summary["differences"]
    compared = compare(SAMPLE / "reference.tsv", {name: SAMPLE / f"{name}.jsonl" for name in ("mid_snr", "low_snr")})
    assert far["p_value"] == compared.summary["differences"][0]["p_value"]
    inputs = SAMPLE / "reference.tsv", dict.fromkeys(["near", "far"], SAMPLE / "near.jsonl")
    with pytest.raises(InputError, match="one has normalize:lower, and the other normalize:spoken"):
        leaderboard(old | {"new": score(*inputs)})
    assert len(leaderboard(old | {"new": score(*inputs, normalize="lower")}).summary["differences"]) == 3


def test_two_functions_of_one_name_are_different_normalisers():
    models = {"a": score(["A"], ["a"], normalize=lambda text: text), "b": score(["A"], ["a"], normalize=lambda _: "a")}
    with pytest.raises(InputError, match="cannot be ranked together"):
        leaderboard(models)
