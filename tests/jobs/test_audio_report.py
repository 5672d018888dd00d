from pathlib import Path

import numpy as np
import pytest

import ffas_fast
from ffas_fast import evaluate
from ffas_fast.stats import Bootstrap
from tests.jobs.audio_files import run_audio, run_audio_json, write_signals

RNG = np.random.default_rng(0)
IDS = [f"spk{speaker:02}_{take}" for speaker in range(10) for take in range(2)]
CLEAN = RNG.normal(0, 0.1, (20, 800)).astype(np.float32)
NOISE = (RNG.normal(0, 0.001, CLEAN.shape) * np.arange(1, 21)[:, None]).astype(np.float32)
GOOD, POOR = CLEAN + NOISE, CLEAN + 2 * NOISE


def index_by_id(signals):
    return dict(zip(IDS, signals, strict=False))


@pytest.fixture(autouse=True)
def directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, signals in {"clean": CLEAN, "good": GOOD, "poor": POOR}.items():
        write_signals(name, index_by_id(signals))


@pytest.mark.parametrize("scored_count", [5, 19])
def test_a_system_that_fails_moves_no_other_mean_shows_its_count_and_is_never_best(scored_count):
    before = evaluate("clean", {"good": "good", "poor": "poor"}, metrics="si_sdr").summary
    write_signals("flaky", index_by_id(GOOD[:5] if scored_count == 5 else GOOD[:19]))
    report = evaluate("clean", {"good": "good", "poor": "poor", "flaky": "flaky"}, metrics="si_sdr")
    after = report.summary
    assert {name: after["systems"][name] for name in ("good", "poor")} == before["systems"]
    flaky, change = after["systems"]["flaky"]["si_sdr"], after["differences"]["flaky"]["si_sdr"]
    assert flaky["mean"] > after["systems"]["good"]["si_sdr"]["mean"]
    assert (flaky["n"], change["n"], change["mean"], after["best"]) == (
        scored_count,
        scored_count,
        0,
        {"si_sdr": ["good"]},
    )
    assert after["differences"]["poor"]["si_sdr"]["n"] == 20
    for page in report.to_text(), report.to_markdown(), report.to_latex(), report.to_html():
        assert f"{flaky['mean']:.2f} ({scored_count} of 20)" in page


def test_best_follows_each_metrics_direction_and_ignores_items_that_none_could_score():
    write_signals("clean", {IDS[0]: 0 * CLEAN[0]})
    report = run_audio_json("clean", "poor", "good", "--metrics", "snr,l2", status=1)
    assert report["best"] == {"snr": ["good"], "l2": ["good"]}


def test_error_rates_pool_each_systems_own_items():
    write_signals("few", index_by_id(POOR[:2]))
    expected_text = index_by_id(["a b c", *["a"] * 19])
    options = {
        "metrics": "asr_wer",
        "transcripts": expected_text,
        "transcriber": lambda clips, rate: ["a"] * len(clips),
    }
    report = evaluate("clean", {"few": "few", "good": "good"}, **options).summary
    assert [report["systems"][name]["asr_wer"]["mean"] for name in ("few", "good")] == [2 / 4, 2 / 22]
    assert [report["differences"]["good"]["asr_wer"][key] for key in ("mean", "n")] == [0, 2]
    assert report["groups"][0]["asr_wer"] == {"few": 0.5, "good": 0.5}


def test_speakers_are_resampled_by_default_and_get_a_table():
    values = ffas_fast.snr(CLEAN, GOOD)
    report = run_audio_json("clean", "good", "--metrics", "snr")
    speakers = Bootstrap(groups=[key[:5] for key in IDS]).mean(values)
    assert report["systems"]["good"]["snr"]["interval"] == pytest.approx(speakers.interval)
    assert report["groups"][1] == {
        "name": "spk01",
        "items": 2,
        "scored": {"snr": {"good": 2}},
        "snr": {"good": pytest.approx(values[2:4].mean())},
    }
    single = run_audio_json("clean", "good", "--metrics", "snr", "--no-groups")
    assert single["systems"]["good"]["snr"]["interval"] == pytest.approx(Bootstrap().mean(values).interval)
    assert single["groups"] == []


def test_groups_come_from_a_file_or_a_pattern():
    Path("noises").write_text("".join(f"{key} {key[-1]}\n" for key in IDS))
    listed = run_audio_json("clean", "good", "--metrics", "snr", "--groups", "noises")
    assert [group["items"] for group in listed["groups"]] == [10, 10]
    assert run_audio_json("clean", "good", "--metrics", "snr", "--group-pattern", r"_(\d)") == listed
    assert "Means by group" in run_audio("clean", "good", "--metrics", "snr", "--groups", "noises").stdout


def test_worst_lists_the_worst_items_and_the_largest_falls():
    write_signals("poor", {IDS[3]: CLEAN[3] + 9 * NOISE[3]})
    worst = run_audio_json("clean", "good", "poor", "--metrics", "snr,l2", "--worst", "2")["worst"]
    order = np.argsort(ffas_fast.snr(CLEAN, GOOD))
    assert [item["id"] for item in worst["good"]["snr"]["items"]] == [IDS[index] for index in order[:2]]
    assert worst["good"]["l2"]["items"][0]["value"] == pytest.approx(np.linalg.norm(NOISE, axis=1).max(), rel=1e-4)
    assert worst["good"]["snr"]["fell"] == []
    fall = worst["poor"]["snr"]["fell"][0]
    assert (fall["id"], fall["difference"]) == (IDS[3], pytest.approx(-20 * np.log10(9), abs=1e-3))
    assert "Largest falls against good" in run_audio("clean", "good", "poor", "--metrics", "snr", "--worst", "1").stdout


def test_renamed_files_and_arrays_by_id_pair_with_a_directory():
    expected = ffas_fast.snr(CLEAN, GOOD)
    write_signals("suffixed", {f"{key}_enhanced": signal for key, signal in index_by_id(GOOD).items()})
    write_signals("odd", {f"run{index}-{key}": signal for index, (key, signal) in enumerate(index_by_id(GOOD).items())})
    write_signals("dns/clean", {f"clean_fileid_{index}": signal for index, signal in enumerate(CLEAN[:9])})
    write_signals("dns/noisy", {f"book_snr{9 - index}_fileid_{index}": signal for index, signal in enumerate(GOOD[:9])})
    np.testing.assert_array_equal(evaluate("clean", "suffixed", metrics="snr")["snr"], expected)
    np.testing.assert_array_equal(evaluate("dns/clean", "dns/noisy", metrics="snr")["snr"], expected[:9])
    assert "--id-pattern" in run_audio("clean", "odd").stderr
    by_pattern = run_audio_json("clean", "odd", "--metrics", "snr", "--id-pattern", "spk.*")
    assert by_pattern["systems"]["odd"]["snr"]["mean"] == pytest.approx(expected.mean())
    arrays = dict(reversed(index_by_id(GOOD).items()))
    np.testing.assert_array_equal(evaluate("clean", arrays, sample_rate=16_000, metrics="snr")["snr"], expected)
    paths = {key: f"good/{key}.wav" for key in IDS}
    np.testing.assert_array_equal(evaluate("clean", paths, metrics="snr")["snr"], expected)


def test_one_file_can_be_a_system_beside_a_directory():
    path = f"good/{IDS[0]}.wav"
    assert list(run_audio_json("clean", path, "--metrics", "snr", status=1)["systems"]) == [IDS[0]]
    assert evaluate("clean", {"mine": path}, metrics="snr").summary["systems"]["mine"]["snr"]["n"] == 1
