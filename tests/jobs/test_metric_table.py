import subprocess
import sys
import threading
from importlib.util import find_spec

import numpy as np
import pytest
import soundfile

import ffas_fast
from ffas_fast import InputError, InputTypeError, evaluate
from ffas_fast.audio.scores import Scores
from ffas_fast.jobs.demo import SAMPLE
from ffas_fast.jobs.evaluation.metrics import METRICS, PRESETS, AudioMetric
from ffas_fast.jobs.running.journal import Journal
from tests.corpora import synthesise_speech
from tests.jobs.audio_files import write_signals

RNG = np.random.default_rng(0)
CLEAN = [synthesise_speech(RNG, 16_000) for _ in range(3)]
NOISY = [signal + 0.3 * synthesise_speech(RNG, 16_000) for signal in CLEAN]


def peak(reference, estimate, sample_rate):
    return np.abs(estimate).max()


@pytest.fixture
def no_reference_entry(monkeypatch):
    """A new metric is its family and one entry."""

    def family(batch, names):
        return {"seconds": Scores(batch.pairs.estimate.lengths / batch.sample_rate, {})}

    monkeypatch.setattr("ffas_fast.audio.ratios.duration_family", family, raising=False)
    entry = AudioMetric(
        "seconds", "Seconds", ".1f", metric_group="ratios:duration_family", better="lower", needs_reference=False
    )
    monkeypatch.setitem(METRICS, "seconds", entry)


def test_every_entry_prefers_the_better_of_two_estimates():
    pytest.importorskip("pesq")

    def transcribe(clips, sample_rate):
        errors = [np.abs(sources[0] - clip).mean(axis=1).min() / np.abs(clip).mean() for clip in clips]
        return ["a b" if error < 0.1 else "a x" for error in errors]

    sources = np.array([[soundfile.read(SAMPLE / f"near/utt0{index}.ogg")[0][:24_000] for index in (1, 2)]])
    distortion = 0.5 * sources[:, ::-1] + np.random.default_rng(0).normal(0, sources.std(), sources.shape)
    systems = {"poor": sources + 0.7 * distortion, "good": sources + 0.02 * distortion}
    metrics = [
        name for name, metric in METRICS.items() if not metric.extra or all(map(find_spec, metric.extra.modules))
    ]
    report = evaluate(
        sources, systems, mixture=sources.sum(axis=1), metrics=metrics, sample_rate=16_000, transcriber=transcribe
    )
    assert report.summary["best"] == {name: ["good"] for name in metrics}
    for name in metrics:
        low, high = METRICS[name].limits
        assert ((low <= report[name]) & (report[name] <= high) & np.isfinite(report[name])).all()
    assert {name for members in PRESETS.values() for name in members} <= METRICS.keys()


def test_help_lists_the_table_without_loading_numpy():
    program = "import sys; from ffas_fast.cli import main; main(['audio', '--help'], standalone_mode=False); "
    shown = subprocess.check_output([sys.executable, "-c", f"{program}print(sys.modules.keys())"], text=True)
    assert f"Any of {', '.join(METRICS)}." in " ".join(shown.split())
    assert "'numpy'" not in shown
    assert "'numba'" not in shown


@pytest.mark.parametrize("name", ["ser", "si_snr", "lsq", "pesq_swb"])
def test_no_hint_points_to_a_different_metric(name):
    with pytest.raises(InputError, match=f"unknown metric '{name}'; choose"):
        evaluate(CLEAN, NOISY, metrics=name)


@pytest.mark.usefixtures("no_reference_entry")
def test_a_metric_without_a_reference_gets_the_whole_estimate(tmp_path):
    longer = {"a": np.tile(NOISY[0], 2), "b": NOISY[1]}
    systems = {
        "long": write_signals(tmp_path / "long", longer),
        "more": write_signals(tmp_path / "more", {"b": NOISY[1], "c": NOISY[2]}),
    }
    for _ in range(2):
        alone = evaluate(None, systems, metrics="seconds", journal=tmp_path / "j")
        np.testing.assert_array_equal(alone["seconds"], [2, 1, np.nan, np.nan, 1, 1])
    assert len(Journal(tmp_path / "j").entries) == 4
    both = evaluate(
        write_signals(tmp_path / "clean", dict(zip("ab", CLEAN, strict=False))),
        systems["long"],
        metrics="seconds,si_sdr",
    )
    assert (both["seconds"].tolist(), both.failures[0]["metrics"]) == ([2, 1], "si_sdr")
    assert evaluate(None, longer, sample_rate=8000, metrics="seconds")["seconds"].tolist() == [4, 2]
    with pytest.raises(InputError, match="stoi needs a reference"):
        evaluate(None, systems, metrics="seconds,stoi")


def test_a_users_function_is_reported_under_its_name_and_fails_item_by_item():
    seen = []

    def ratio(reference, estimate, sample_rate):
        seen.append((threading.get_ident(), reference.dtype, sample_rate))
        if len(seen) == 2:
            raise RuntimeError("no good")
        reference *= 0.5  # its own copy
        return np.nan if len(seen) == 3 else reference[5]

    pcm = [np.full(800, 8192, np.int16)] * 3
    report = evaluate(pcm, pcm, sample_rate=8000, metrics=["l2", ratio], threads=2)
    assert seen == [(threading.get_ident(), np.float64, 8000)] * 3
    assert report.summary["systems"]["estimate"]["ratio"] == {"mean": 0.125, "interval": None, "n": 1}
    assert "ratio raised RuntimeError: no good" in report.failures[0]["reason"]
    assert "undefined" in report.failures[1]["reason"]
    assert evaluate(None, pcm, metrics=peak)["peak"].tolist() == [0.25] * 3
    own_stoi = evaluate(CLEAN, NOISY, sample_rate=16_000, metrics=[ffas_fast.stoi])
    np.testing.assert_array_equal(own_stoi["stoi"], ffas_fast.stoi(CLEAN, NOISY, 16_000))


def test_functions_that_cannot_be_reported_are_refused():
    def words(*_):
        return 1

    with pytest.raises(InputError, match="two metrics are named"):
        evaluate(CLEAN, NOISY, metrics=[lambda *_: 1, lambda *_: 2])
    with pytest.raises(InputError, match="uses the name 'words'"):
        evaluate(CLEAN, NOISY, metrics=[words])
    with pytest.raises(InputTypeError, match="must return one number"):
        evaluate(CLEAN, NOISY, metrics=[lambda reference, *_: reference])


def test_a_journal_reuses_a_functions_values_while_its_signature_holds(tmp_path):
    calls = []

    def counted(reference, estimate, sample_rate):
        calls.append(1)
        return len(calls)

    with pytest.raises(InputError, match="counted needs a `signature`"):
        evaluate(CLEAN, NOISY, metrics=[counted], journal=tmp_path / "j")
    for counted.signature, expected in ("1", [1, 2, 3]), ("1", [1, 2, 3]), ("2", [4, 5, 6]):
        assert sorted(evaluate(CLEAN, NOISY, metrics=[counted], journal=tmp_path / "j")["counted"]) == expected
