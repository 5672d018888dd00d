from pathlib import Path

import numpy as np
import pytest

import ffas_fast
from ffas_fast import InputError, evaluate
from ffas_fast.jobs.evaluation import loading
from tests.corpora import synthesise_speech
from tests.jobs.audio_files import run_audio, run_audio_json, write_signals

RNG = np.random.default_rng(0)
SOURCES = np.array([[synthesise_speech(RNG, 16_000) for _ in range(2)] for _ in range(4)], np.float32)
MIXTURES = SOURCES.sum(axis=1)
SEPARATED = SOURCES + 0.18 * SOURCES[:, ::-1] + RNG.normal(0, 1e-3, SOURCES.shape).astype(np.float32)
SWAPPED = np.array([item[:: (-1) ** index] for index, item in enumerate(SEPARATED)])
NAMES = "si_sdr", "si_sdri", "sdr", "sdri", "sir", "sar"


@pytest.fixture(autouse=True)
def directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(2):
        write_signals(f"ref/s{index + 1}", SOURCES[:, index])
        write_signals(f"est/s{index + 1}", SWAPPED[:, index])
    write_signals("ref/mix", MIXTURES)


def test_each_mixture_is_one_item_under_its_best_permutation():
    expected = ffas_fast.separation(SOURCES, SEPARATED, mixture=MIXTURES)
    report = run_audio_json("ref", "ref/mix", "est")
    assert (report["items"], tuple(report["systems"]["est"])) == (4, NAMES)
    for name in NAMES:
        assert report["systems"]["est"][name]["mean"] == pytest.approx(getattr(expected, name).mean())
    assert report["systems"]["est"]["si_sdr"]["mean"] == pytest.approx(14.9, abs=0.2)
    assert report["systems"]["mix"]["si_sdri"]["mean"] == 0
    assert "permutation with the best mean SI-SDR" in report["notes"][0]


def test_every_kind_of_metric_uses_that_permutation():
    def gap(reference, estimate, sample_rate):
        return np.abs(reference - estimate).max()

    def transcriber(clips, sample_rate):
        return [str(np.abs(SOURCES.reshape(8, -1) @ clip).argmax()) for clip in clips]

    report = evaluate("ref", "est", metrics=["stoi", gap, "asr_wer"], transcriber=transcriber)
    assert report["permutation"].tolist() == ["0 1", "1 0"] * 2
    np.testing.assert_allclose(report["stoi"], ffas_fast.stoi(SOURCES, SEPARATED, 16_000).mean(axis=1))
    np.testing.assert_allclose(report["gap"], ffas_fast.signal_ratios(SOURCES, SEPARATED).linf.mean(axis=1))
    assert (report["word_errors"].tolist(), report["words"].tolist()) == ([0] * 4, [2] * 4)


def test_arrays_give_what_directories_do():
    in_memory, on_disk = evaluate(SOURCES, SWAPPED, mixture=MIXTURES), evaluate("ref", "est")
    for name in NAMES:
        np.testing.assert_array_equal(in_memory[name], on_disk[name])


def test_the_mixture_must_be_known():
    expected = run_audio_json("ref", "est")["systems"]
    Path("ref/mix").rename("ref/mix_clean")
    write_signals("ref/noise", MIXTURES / 9)
    assert run_audio_json("ref", "est")["systems"] == expected
    write_signals("ref/mix_both", MIXTURES + 0.01)
    assert "--mixture ref/mix_" in run_audio("ref", "est").stderr
    assert run_audio_json("ref", "est", "--mixture", "ref/mix_clean")["systems"] == expected
    assert tuple(run_audio_json("est", "ref")["systems"]["ref"]) == ("si_sdr", "sdr", "sir", "sar")
    assert "--mixture" in run_audio("est", "ref", "--metrics", "si_sdri").stderr


def test_a_missing_source_or_mixture_fails_its_item_and_a_silent_source_leaves_no_mean():
    Path("est/s2/0.wav").unlink()
    write_signals("est/s1", {1: np.zeros(16_000)})
    Path("ref/mix/2.wav").unlink()
    report = evaluate("ref", "est")
    assert [(failure["id"], failure["metrics"], failure["reason"]) for failure in report.failures] == [
        ("0", ",".join(NAMES), "the estimate has only 1 of its 2 sources"),
        ("2", "si_sdri,sdri", "the mixture is missing: there is none with this id"),
    ]
    assert np.isnan(report["si_sdri"]).tolist() == [True, True, True, False]
    assert report.summary["systems"]["est"]["si_sdr"]["mean"] is None


def test_other_formats_and_metrics_that_do_not_apply_are_refused():
    assert "but est/s1 has 1" in run_audio("ref", "est/s1").stderr
    refused = run_audio("ref/s1", "ref/mix", "--metrics", "sir")
    assert refused.exit_code == 2
    assert "needs several sources" in refused.stderr
    assert "srr" not in refused.stderr
    with pytest.raises(InputError, match="several speakers"):
        evaluate("ref", "est", transcripts={str(index): "a" for index in range(4)})


def test_a_late_separator_is_stopped_and_aligned():
    for index in range(2):
        write_signals(f"late/s{index + 1}", np.pad(SWAPPED[:, index], ((0, 0), (800, 0))))
    assert run_audio("ref", "late").exit_code == 2
    assert run_audio_json("ref", "late", "--align")["systems"]["late"] == run_audio_json("ref", "est")["systems"]["est"]


def test_a_journal_knows_every_source_and_the_mixture(monkeypatch):
    expected = evaluate("ref", "est", journal="j")
    with monkeypatch.context() as patch:
        patch.setattr(loading, "read_audio", None)
        assert evaluate("ref", "est", journal="j", align=False).summary["systems"] == expected.summary["systems"]
    for directory in "ref/mix", "ref/s2", "est/s2":
        write_signals(directory, {0: synthesise_speech(RNG, 16_000)})
        np.testing.assert_array_equal(evaluate("ref", "est", journal="j")["sdri"], evaluate("ref", "est")["sdri"])


def test_sources_in_memory_pair_by_id_with_a_set_on_disk():
    by_id = evaluate("ref", {str(index): SWAPPED[index] for index in (3, 1, 0, 2)}, sample_rate=16_000)
    np.testing.assert_array_equal(by_id["si_sdri"], evaluate("ref", "est")["si_sdri"])


def test_sources_that_are_taken_for_channels_get_advice_that_works():
    with pytest.raises(InputError, match='add "sir" to metrics'):
        evaluate(SOURCES, SWAPPED, metrics="si_sdr")
    np.testing.assert_array_equal(
        evaluate(SOURCES, SWAPPED, metrics="si_sdr,sir")["si_sdr"], evaluate("ref", "est")["si_sdr"]
    )
