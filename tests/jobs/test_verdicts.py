"""What a page concludes, and what it marks as best."""

import re
import subprocess
import sys

import numpy as np
import pytest

from ffas_fast import benchmark, compare, evaluate, leaderboard, score
from ffas_fast.jobs.comparison.resampling import BootstrapOptions, ItemSet, plan_resampling
from ffas_fast.jobs.comparison.systems import MetricColumn, compare_systems
from ffas_fast.jobs.scoring.metrics import TEXT_METRICS
from tests.jobs.audio_files import write_signals
from tests.jobs.report_pages import Page

REFERENCE = {f"u{index}": "a b c d e" for index in range(30)}
CLEAN, NOISE = np.random.default_rng(0).normal(size=(2, 20, 800))


def make_hypotheses(items):
    return {name: "a b c d x" if index in items else text for index, (name, text) in enumerate(REFERENCE.items())}


POOR, GOOD, CLOSE = make_hypotheses(range(30)), make_hypotheses(range(3)), make_hypotheses(range(3, 7))


def test_a_lead_is_significant_only_against_the_systems_that_the_test_separates():
    page = Page(compare(REFERENCE, {"poor": POOR, "good": GOOD, "close": CLOSE}))
    assert page.texts("scope") == ["3 systems on 30 utterances (150 words)."]
    assert page.verdict == (
        "good has the lowest WER, 2.00%, and is significantly better than poor (paired test over utterances, "
        "p < 0.05 after Holm's correction), but its lead over close is not significant (adjusted p = 1)."
    )
    assert page.best == ["good"]


def test_a_pair_that_was_not_tested_is_not_called_different():
    verdict = Page(compare(REFERENCE, {"poor": POOR, "good": GOOD, "close": CLOSE}, baseline="poor")).verdict
    assert verdict.endswith("but it was not tested against close.")


@pytest.mark.parametrize(("group_count", "system_count"), [(5, 2), (6, 3)])
def test_too_few_units_for_significance_is_not_called_not_significant(group_count, system_count):
    systems = dict(list({"poor": POOR, "good": GOOD, "fair": make_hypotheses(range(18))}.items())[:system_count])
    report = compare(REFERENCE, systems, groups=np.arange(30) % group_count)
    assert not any(change["significant"] for change in report.summary["differences"])
    for document in report.summary["verdict"], Page(report).verdict, report.to_text(), report.to_latex():
        assert f"too few groups ({group_count})" in document
        assert "not significant" not in document


@pytest.mark.parametrize("group_count", [6, 8])
def test_every_format_applies_the_same_significance_rule(group_count):
    report = compare(REFERENCE, {"poor": POOR, "good": GOOD}, groups=np.arange(30) % group_count)
    [change] = report.summary["differences"]
    assert (change["p_adjusted"], change["significant"]) == (2 / 2**group_count, True)
    assert "is significantly better than poor" in Page(report).verdict
    assert "dagger" in report.to_latex()
    assert " yes" in report.to_text()


def test_a_tie_and_a_single_system():
    tied = Page(compare(REFERENCE, {"a": GOOD, "b": GOOD, "c": POOR}))
    assert (tied.verdict, tied.best) == ("a and b tie for the lowest WER, 2.00%.", ["a", "b"])
    alone = Page(compare(REFERENCE, {"a": GOOD}))
    assert alone.verdict.startswith("a has WER 2.00%, with a 95% interval of")
    assert alone.best == []


@pytest.mark.parametrize("missing", ["skip", "empty"])
def test_a_system_with_missing_utterances_is_never_best(missing):
    partial = dict(list(REFERENCE.items())[1:])
    report = compare(REFERENCE, {"partial": partial, "poor": POOR, "some": make_hypotheses(range(15))}, missing=missing)
    assert min(report.summary["systems"].items(), key=lambda item: item[1]["wer"])[0] == "partial"
    page = Page(report)
    assert page.best == ["some"]
    assert page.verdict.startswith("Leaving out partial for failed or missing items, some has the lowest WER")
    assert [line.split()[0] for line in report.to_latex().splitlines() if "textbf" in line] == ["some"]


@pytest.mark.parametrize(("far", "words"), [(POOR, "a significant difference"), (CLOSE, "is not significant")])
def test_score_tests_the_worst_condition_against_the_baseline(far, words):
    verdict = Page(score(REFERENCE, {"far": far, "near": GOOD})).verdict
    assert verdict.startswith("WER goes from 2.00% in near to")
    assert words in verdict


def test_audio_that_failed_an_item_is_never_best():
    muted = CLEAN + 0.01 * NOISE
    muted[0] = 0
    systems = {"poor": CLEAN + NOISE, "good": CLEAN + 0.1 * NOISE, "muted": muted}
    report = evaluate(CLEAN, systems, metrics="si_sdr")
    page = Page(report)
    assert page.best == report.summary["best"]["si_sdr"] == ["good"]
    assert "significantly better than poor" in page.verdict
    assert page.verdict.startswith("Leaving out muted for failed")


def test_the_verdict_says_when_metrics_disagree():
    page = Page(
        evaluate(CLEAN, {"quiet": 0.1 * (CLEAN + 0.01 * NOISE), "loud": CLEAN + 0.1 * NOISE}, metrics="si_sdr,l2")
    )
    assert page.best == ["quiet", "loud"]
    assert page.verdict.endswith("another system is best on L2.")


def test_no_direction_no_best_and_values_that_are_not_finite():
    def peak(reference, estimate, sample_rate):
        return estimate.max()

    assert Page(evaluate(CLEAN, {"a": CLEAN, "b": NOISE}, metrics=peak)).best == []
    report = evaluate(CLEAN, {"same": CLEAN, "mute": 0 * CLEAN, "noisy": CLEAN + NOISE}, metrics="si_sdr")
    page = Page(report)
    assert page.best == ["same"]
    positions = [attributes["cx"] for tag, attributes in page.elements if tag == "circle"]
    assert len(positions) == 1
    assert 0 <= float(positions[0].rstrip("%")) <= 100


def test_printing_loads_no_code_for_pages():
    program = """
import sys
from ffas_fast import compare, evaluate, score
for report in score(["a"], ["b"]), compare(["a"], ["b"]), evaluate([1, 2], [1, 3], metrics="snr"):
    report.to_text(), report.to_json()
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    endings = "latex", "page", "saving"
    assert [name for name in loaded if name.startswith("ffas_fast.") and name.endswith(endings)] == []


def test_a_leaderboard_tests_only_the_models_that_have_counts():
    results = {name: score(REFERENCE, text) for name, text in {"poor": POOR, "good": GOOD, "close": CLOSE}.items()}
    report = leaderboard(results)
    verdict = Page(report).verdict
    assert "good has the highest FFAS, 0.9804, and is significantly better than poor" in verdict
    assert "its lead over close is not significant" in verdict
    assert [line.split()[0] for line in report.to_latex().splitlines() if "rlap" in line] == ["close"]
    untested = leaderboard({name: result.summary for name, result in results.items()})
    assert Page(untested).verdict.endswith("but its lead over close was not tested for significance.")
    assert "dagger" not in untested.to_latex()


def test_a_leaderboard_does_not_mark_a_model_with_missing_utterances():
    partial = score(REFERENCE, dict(list(REFERENCE.items())[1:]), missing="empty")
    report = leaderboard({"partial": partial, "poor": score(REFERENCE, POOR)})
    assert report["name"].tolist() == ["partial", "poor"]
    assert set(Page(report).best) == {"poor"}


def test_a_benchmark_does_not_mark_a_model_that_failed_a_clip(tmp_path):
    write_signals(tmp_path / "near", {name: np.full(800 + index, 0.1) for index, name in enumerate(REFERENCE)})

    def flaky(clips, sample_rate):
        if any(len(clip) == 800 for clip in clips):
            raise RuntimeError("too short")
        return ["a b c d e"] * len(clips)

    def broken(clips, sample_rate):
        raise RuntimeError("no weights")

    models = {"flaky": flaky, "poor": lambda clips, sample_rate: ["a b c d x"] * len(clips), "broken": broken}
    report = benchmark(tmp_path, models, transcripts=REFERENCE)
    assert report["name"].tolist() == ["flaky", "poor"]
    page = Page(report)
    assert set(page.best) == {"poor"}
    assert "no complete result for broken" in page.texts("scope")[0]
    assert "0.9677 (1 failed)" in report.to_latex()


@pytest.mark.parametrize("speaker_count", [6, 10, 40])
def test_false_positives_and_coverage_are_calibrated(speaker_count):
    """Two systems with a true WER of 20%, each with strong speaker effects of its own."""
    random, trial_count = np.random.default_rng(speaker_count), 400
    ids = [f"spk{speaker}-{index}" for speaker in range(speaker_count) for index in range(4)]
    resampling = plan_resampling(ItemSet("utterances", "reference", len(ids), ids), BootstrapOptions(replications=500))
    lengths, outcomes = np.full(len(ids), 100), []
    for _ in range(trial_count):
        errors = random.binomial(lengths, random.beta(4, 16, (2, speaker_count)).repeat(4, axis=1))
        columns = {
            name: MetricColumn(TEXT_METRICS["wer"], row, lengths) for name, row in zip("ab", errors, strict=True)
        }
        comparison = compare_systems(columns, resampling)
        (low, high), test = comparison.results["a"].interval, comparison.get_test("b", "a")
        outcomes.append(
            [comparison.is_significant(test), low <= 0.2 <= high, test.interval[0] <= 0 <= test.interval[1]]
        )
    # Three standard errors of a share near 0.05 in 400 trials are 0.033.
    assert np.mean(outcomes, axis=0) == pytest.approx([0.05, 0.95, 0.95], abs=0.033)


def test_few_known_speakers_limit_the_verdict_in_every_format():
    reference, poor, good = (
        {f"spk{i % 4}-{i}": text for i, text in enumerate(texts.values())} for texts in (REFERENCE, POOR, GOOD)
    )
    report = compare(reference, {"poor": poor, "good": good})
    assert report.summary["resampled"] == {"unit": "utterances", "count": 30, "from": None, "holds_for_speakers": 4}
    board = leaderboard({"poor": score(reference, poor), "good": score(reference, good)})
    for document in report.summary["verdict"], report.to_latex(), report.to_html(), board.summary["verdict"]:
        assert "holds for those 4 speakers only" in document


@pytest.mark.parametrize(("system_count", "replications"), [(33, None), (11, 1000), (5, 100)])
def test_a_large_lead_is_significant_among_many_systems(system_count, replications):
    systems = {f"poor{index}": POOR for index in range(system_count - 1)} | {"good": GOOD}
    differences = compare(REFERENCE, systems, replications=replications).summary["differences"]
    assert all(change["significant"] == (change["system"] == "good") for change in differences)


def test_references_that_no_system_has_count_against_none(tmp_path):
    subset = list(REFERENCE)[:10]
    write_signals(tmp_path / "near", dict.fromkeys(subset, np.full(800, 0.1)))
    models = {text: lambda clips, sample_rate, text=text: [text] * len(clips) for text in ("a b c d e", "a b")}
    systems = {text: dict.fromkeys(subset, text) for text in models}
    for report in (
        benchmark(tmp_path, models, transcripts=REFERENCE),
        compare(REFERENCE, systems, missing="skip"),
        leaderboard({name: score(REFERENCE, texts, missing="skip") for name, texts in systems.items()}),
    ):
        assert set(Page(report).best) == {"a b c d e"}
        assert "missing)" not in report.to_latex()


def test_one_hypothesis_gets_its_kinds_of_error_and_no_conditions():
    report = score(["a b c d e", "f g"], ["a x c", "f g h i j"])
    row = report.summary["conditions"]["hypothesis"]
    assert [row[kind] for kind in ("substitutions", "deletions", "insertions")] == [1, 2, 3]
    for document in report.to_text(), report.to_latex(), report.to_html():
        assert "Substitutions" in document
        assert not re.search("FFAS|Robustness|worst condition", document)


def test_compare_gives_the_share_of_fillers_and_digits(data):
    reference, systems = (
        ["uh we sold 25 units", "um yes"],
        {"a": ["we sold twenty units", "no"], "b": ["uh we sold 25 units"] * 2},
    )
    assert "a 75% (50% fillers, 25% digits)" in compare(reference, systems).to_text()
    assert compare(REFERENCE, POOR).summary["notes"] == []
    directory = data / "transcripts/earnings21"
    assert "--normalize english" in compare(directory / "reference.text", directory / "google.text").to_text()
