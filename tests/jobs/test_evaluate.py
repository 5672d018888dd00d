import csv
import json
import pickle
import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

import ffas_fast
from ffas_fast import InputError, InputTypeError, evaluate
from ffas_fast.jobs.evaluation.items import Item
from ffas_fast.jobs.evaluation.measuring import measure_group
from ffas_fast.jobs.evaluation.metrics import resolve_metrics
from ffas_fast.jobs.evaluation.settings import Settings
from tests.commands import run_ffas

RATE = 16_000


def synthesise_bursts(seed, size=RATE):
    """Bursts of low-pass noise, which every metric accepts."""
    noise = np.convolve(np.random.default_rng(seed).normal(0, 0.02, size), np.hanning(9), "same")
    return noise * (0.05 + np.sin(np.arange(size) * 2 * np.pi / RATE) ** 2)


def add_white_noise(signal, level=0.005):
    return signal + np.random.default_rng(len(signal)).normal(0, level, signal.shape)


def write(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate)
    return path


def run_audio(*arguments):
    result = run_ffas("audio", *arguments)
    return result.exit_code, result


def transcribe_lengths(clips, sample_rate):
    return [f"size {len(clip)} {'loud' if np.abs(clip).max() > 0.6 else 'soft'}" for clip in clips]


CLEAN = [synthesise_bursts(seed, RATE + 500 * seed) for seed in range(4)]
NOISY = list(map(add_white_noise, CLEAN))


@pytest.fixture
def directories(tmp_path):
    for index, clean in enumerate(CLEAN):
        write(tmp_path / f"clean/s/{index}.wav", clean)
        write(tmp_path / f"a/s/{index}.FLAC", add_white_noise(clean))
        write(tmp_path / f"b/s/{index}.wav", add_white_noise(clean, 0.02))
    return tmp_path / "clean", tmp_path / "a", tmp_path / "b"


def test_values_are_those_of_the_metric_functions():
    pytest.importorskip("pesq")
    report = evaluate(
        CLEAN, NOISY, sample_rate=RATE, metrics="signal_ratios,sdr,stoi,estoi,pesq,pesq_nb,composite,ssnr,llr,wss"
    )
    expected = ffas_fast.signal_ratios(CLEAN, NOISY)._asdict() | ffas_fast.composite(CLEAN, NOISY, RATE)._asdict()
    expected |= {"sdr": ffas_fast.sdr(CLEAN, NOISY), "pesq_nb": ffas_fast.pesq(CLEAN, NOISY, RATE, mode="nb")}
    for name in "stoi", "estoi", "pesq", "ssnr", "llr", "wss":
        expected[name] = getattr(ffas_fast, name)(CLEAN, NOISY, RATE)
    for name, values in expected.items():
        np.testing.assert_array_equal(report[name], values)
        summary = report.summary["systems"]["estimate"][name]
        assert (summary["mean"], summary["n"]) == (pytest.approx(values.mean()), 4)


def test_padded_batches_and_channels():
    padded = [np.stack([np.pad(row, (0, 18_000 - len(row))) for row in signals]) for signals in (CLEAN, NOISY)]
    options = {"metrics": "snr", "lengths": list(map(len, CLEAN))}
    np.testing.assert_array_equal(evaluate(*padded, **options)["snr"], ffas_fast.snr(CLEAN, NOISY))
    stereo = np.stack([padded[0], padded[1]], axis=1)
    picked = evaluate(padded[0][:, None], stereo, metrics="snr", channel=1)
    np.testing.assert_array_equal(picked["snr"], ffas_fast.snr(*padded))
    with pytest.raises(InputError, match="2 channels"):
        evaluate(padded[0], stereo, metrics="snr")


def test_rows_do_not_depend_on_the_group_and_settings_pickle():
    settings = Settings(resolve_metrics("si_sdr,stoi,asr_wer"), sample_rate=RATE, transcriber=ffas_fast.wer)
    assert pickle.loads(pickle.dumps(settings)) == settings
    settings = Settings(settings.metrics, sample_rate=RATE, transcriber=transcribe_lengths)
    items = [Item(index, clean, (NOISY[index], np.roll(clean, 2), None)) for index, clean in enumerate(CLEAN)]
    together = list(measure_group(settings, items, threads=2).results)
    assert together == [rows for item in items for rows in measure_group(settings, [item]).results]
    assert together == json.loads(json.dumps(together))


def test_means_use_each_systems_own_items_and_differences_those_of_both(directories):
    clean, a, b = directories
    (b / "s/1.wav").write_bytes(b"not audio")
    (b / "s/2.wav").rename(b / "s/other.wav")
    status, result = run_audio(clean, a, f"worse={b}", "--metrics", "snr", "--json")
    summary = json.loads(result.stdout)
    values = evaluate(clean, {"a": a, "worse": b}, metrics="snr")["snr"].reshape(2, 4)
    assert status == 1
    assert np.isnan(values).tolist() == [[False] * 4, [False, True, True, False]]
    assert [(failure["system"], failure["id"]) for failure in summary["failures"]] == [
        ("worse", "s/1"),
        ("worse", "s/2"),
    ]
    first, change = summary["systems"]["a"]["snr"], summary["differences"]["worse"]["snr"]
    assert (first["mean"], first["n"]) == (pytest.approx(values[0].mean()), 4)
    assert change["mean"] == pytest.approx(np.nanmean(values[1] - values[0]))
    assert summary["unpaired"] == {"worse": ["s/other"]}


def test_a_failure_is_per_metric():
    report = evaluate(CLEAN[0][:800], NOISY[0][:800], sample_rate=RATE, metrics=["snr", "stoi"])
    assert [(failure["id"], failure["metrics"]) for failure in report.failures] == [(0, "stoi")]
    assert report["snr"][0] == ffas_fast.snr(CLEAN[0][:800], NOISY[0][:800])
    assert report.summary["systems"]["estimate"]["stoi"] == {"mean": None, "interval": None, "n": 0}
    assert "n/a" in str(report)


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
@pytest.mark.parametrize("resample", [None, RATE])  # with and without the path for ready arrays
def test_silence_on_the_hardest_items_gives_no_better_mean(value, resample):
    pytest.importorskip("pesq")
    honest = [*NOISY[:3], add_white_noise(CLEAN[3], 0.5)]
    systems = {"honest": honest, "muted": [*honest[:3], np.full_like(honest[3], value)]}
    report = evaluate(CLEAN, systems, sample_rate=RATE, resample=resample, metrics="si_sdr,snr,lsd,stoi,ssnr,llr,pesq")
    summary = report.summary
    assert [summary["systems"]["muted"][name]["mean"] for name in ("si_sdr", "snr", "lsd")] == [None] * 3
    assert [report[name][7] for name in ("stoi", "ssnr", "llr", "pesq")] == [0, -10, 2, 0.999]
    assert summary["systems"]["muted"]["pesq"]["n"] == 4
    assert set(map(tuple, summary["best"].values())) <= {("honest",), ("honest", "muted")}
    assert (summary["silent"], summary["failures"]) == ({"muted": [3]}, [])
    assert report.check_gates(fail_if_worse=True)[0] == "muted has no SI-SDR, and honest has"


def test_pesq_has_no_mean_over_narrowband_and_wideband_files(tmp_path):
    pytest.importorskip("pesq")
    for index, rate in enumerate([8000, RATE]):
        write(tmp_path / f"clean/{index}.wav", CLEAN[index], rate)
        write(tmp_path / f"noisy/{index}.wav", NOISY[index], rate)
    for options in ("--metrics", "pesq"), ("--metrics", "pesq", "--no-align"), ("--metrics", "covl"):
        status, result = run_audio(tmp_path / "clean", tmp_path / "noisy", *options)
        assert (status, "--resample 8000" in result.stderr) == (2, True)
    assert run_audio(tmp_path / "clean", tmp_path / "noisy", "--metrics", "pesq", "--resample", 8000)[0] == 0


@pytest.mark.parametrize("metric", ["srmr", "mcd", "lsd", "mel_distance", "stft_distance", "llr", "fwssnr"])
def test_a_metric_whose_scale_depends_on_the_rate_has_no_mean_over_two_rates(tmp_path, metric):
    for index, rate in enumerate([RATE, 24_000]):
        write(tmp_path / f"clean/{index}.wav", CLEAN[index], rate)
        write(tmp_path / f"noisy/{index}.wav", NOISY[index], rate)
    arguments = tmp_path / "clean", tmp_path / "noisy", "--metrics", metric
    status, result = run_audio(*arguments)
    assert (status, "--resample 16000" in result.stderr) == (2, True)
    assert run_audio(*arguments, "--resample", 16_000)[0] == 0


def test_lengths_channels_and_rates_name_their_flag(tmp_path):
    clean = write(tmp_path / "clean.wav", CLEAN[0])
    status, result = run_audio(clean, write(tmp_path / "x.wav", NOISY[0][:-512]))
    assert status == 0
    assert "by up to 512 samples" in result.stdout
    for samples, rate, flag in (
        (NOISY[0][:-513], RATE, "--max-trim 33"),
        (np.stack([NOISY[0]] * 2, axis=1), RATE, "--channel mean"),
        (soxr.resample(NOISY[0], RATE, 48_000), 48_000, "--resample 16000"),
    ):
        estimate = write(tmp_path / "x.wav", samples, rate)
        status, result = run_audio(clean, estimate)
        assert status == 1
        assert flag in result.stdout
        status, result = run_audio(clean, estimate, *flag.split(), "--json")
        assert status == 0
        score = json.loads(result.stdout)["systems"]["x"]["si_sdr"]["mean"]
        assert score == pytest.approx(ffas_fast.si_sdr(CLEAN[0], NOISY[0]), abs=0.4)


def test_pesq_at_other_rates(tmp_path):
    pytest.importorskip("pesq")
    high = [soxr.resample(signal, RATE, 48_000) for signal in (CLEAN[0], NOISY[0])]
    low = [soxr.resample(signal, 48_000, RATE) for signal in high]
    report = evaluate(*high, sample_rate=48_000, metrics="voicebank")
    assert report["pesq_wb"][0] == ffas_fast.pesq(*low, RATE)
    assert report["cbak"][0] == ffas_fast.composite(*low, RATE).cbak
    assert report["ssnr"][0] == ffas_fast.ssnr(*high, 48_000)
    assert "48000 Hz was resampled to 16000 Hz" in str(report)
    narrow = write(tmp_path / "a.wav", CLEAN[0], 8000)
    [failure] = evaluate(narrow, narrow, metrics="pesq_wb,pesq_nb").failures
    assert failure["metrics"] == "pesq_wb"
    assert "use pesq_nb" in failure["reason"]


def test_ids_from_lists_mappings_and_letter_case(tmp_path):
    (tmp_path / "wav.scp").write_text(
        "".join(f"Utt{index} {write(tmp_path / f'{index}.wav', CLEAN[index])}\n" for index in (1, 0))
    )
    estimates = {"utt0": NOISY[0], "utt1": NOISY[1]}
    report = evaluate(tmp_path / "wav.scp", {"mine": estimates}, sample_rate=RATE, metrics="snr")
    assert report["id"].tolist() == ["Utt1", "Utt0"]
    np.testing.assert_allclose(report["snr"], ffas_fast.snr(CLEAN, NOISY)[[1, 0]], atol=0.01)
    assert evaluate(estimates, dict(reversed(estimates.items())), metrics="l2")["l2"].tolist() == [0, 0]


def test_recognition_transcribes_each_clip_once_on_the_callers_thread(monkeypatch):
    monkeypatch.setattr("ffas_fast.jobs.evaluation.job._GROUP_WITH_MODEL", (1, 1))
    received = []

    def transcriber(clips, sample_rate):
        received.extend(threading.get_ident() for _ in clips)
        return transcribe_lengths(clips, sample_rate)

    systems = {"same": NOISY, "loud": [10 * signal for signal in NOISY]}
    report = evaluate(CLEAN, systems, sample_rate=RATE, metrics="snr", transcriber=transcriber, threads=2)
    assert received == [threading.get_ident()] * 12
    assert report["asr_wer"].tolist() == [0] * 4 + [1 / 3] * 4
    assert report.summary["asr_reference"] == "clean_audio"
    assert report.summary["differences"]["loud"]["asr_wer"]["mean"] == pytest.approx(1 / 3)


def test_true_transcripts_are_pooled_and_joined_by_id(directories):
    expected_text = {"3": "size 17500 soft", "2": "size", "1": "", "0": "SIZE 16000 soft", "spare": "x"}
    report = evaluate(*directories[:2], metrics="asr_wer", transcriber=transcribe_lengths, transcripts=expected_text)
    np.testing.assert_array_equal(report["asr_wer"], [0, np.nan, 2, 0])
    assert report.summary["systems"]["a"]["asr_wer"]["mean"] == pytest.approx(5 / 7)
    assert "given transcripts" in str(report)
    for transcripts, cause in ({"0": "a"}, "no transcript for 3 of 4"), (["a"] * 4, "need them too"):
        with pytest.raises(InputError, match=cause):
            evaluate(*directories[:2], transcriber=transcribe_lengths, transcripts=transcripts)


def test_a_clip_that_cannot_be_transcribed_fails_alone():
    def transcriber(clips, sample_rate):
        if any(len(clip) == len(CLEAN[2]) for clip in clips):
            raise RuntimeError("no good")
        return transcribe_lengths(clips, sample_rate)

    estimates = [NOISY[0] * np.nan, *NOISY[1:]]
    report = evaluate(CLEAN, estimates, sample_rate=RATE, metrics="asr_cer", transcriber=transcriber)
    np.testing.assert_array_equal(report["asr_cer"], [1, 0, np.nan, 0])
    assert "RuntimeError: no good" in report.failures[0]["reason"]
    with pytest.raises(InputTypeError, match="one str for each clip"):
        evaluate(CLEAN, NOISY, sample_rate=RATE, transcriber=lambda clips, rate: "text")


@pytest.mark.parametrize(
    ("estimate", "options", "cause"),
    [
        (NOISY, {"metrics": "stio"}, "did you mean stoi"),
        (NOISY, {"metrics": []}, "metrics is empty"),
        (NOISY, {"sample_rate": None}, "needs a sample_rate for stoi"),
        (NOISY, {"sample_rate": 16}, "whole number of hertz"),
        (NOISY, {"sample_rate": 8000, "metrics": "pesq_wb"}, "use pesq_nb"),
        (NOISY, {"baseline": "other"}, "baseline"),
        (NOISY, {"max_trim": np.nan}, "max_trim"),
        (NOISY, {"channel": "all"}, "channel"),
        (NOISY, {"transcripts": ["a"]}, "1 transcripts for 4"),
        (NOISY[:3], {}, "4 items, but estimate has 3"),
        ([signal[:9000] for signal in NOISY], {}, "no estimate has the length"),
        (np.ones((RATE, 2)), {}, "time goes last"),
    ],
)
def test_bad_input_is_refused_before_any_work(estimate, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(CLEAN, estimate, **{"sample_rate": RATE, "transcriber": pytest.fail, **options})


def test_the_command_refuses_bad_input_and_saves_reports(directories, tmp_path):
    clean, a, b = directories
    for arguments in (a / "s",), (tmp_path / "none",), (a, "--metrics", "mos"), (a, "--device", "cpu"):
        assert run_audio(clean, *arguments)[0] == 2
    assert run_audio(clean, a, b, "--out", tmp_path / "out")[0] == 0
    with (tmp_path / "out/ffas-audio.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["stoi"]) for row in rows] == evaluate(clean, {"a": a, "b": b})["stoi"].tolist()
    assert r"& ESTOI\,\ensuremath{\uparrow}" in (tmp_path / "out/ffas-audio.tex").read_text()


def test_memory_does_not_grow_with_the_files(tmp_path):
    path = write(tmp_path / "a.wav", synthesise_bursts(0, 10 * RATE))

    def peak(count):
        tracemalloc.start()
        evaluate([path] * count, [path] * count, metrics="l2", threads=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak(1)
    # Both counts fill several groups of the largest size.
    assert peak(560) < peak(200) + 360 * 4000


def test_the_voicebank_table(data):
    pytest.importorskip("pesq")
    directory = data / "voicebank"
    with (directory / "composite.csv").open() as file:
        expected = [row for row in csv.DictReader(file) if row["system"] == "noisy"][:3]
    files = ([directory / signals / row["file"] for row in expected] for signals in ("clean", "noisy"))
    report = evaluate(*files, metrics="voicebank")
    for name in "csig", "cbak", "covl", "ssnr":
        np.testing.assert_allclose(report[name], [float(row[name]) for row in expected], atol=1e-3)


@pytest.mark.parametrize("delay", [0, 1, -1, 3, 40, 320])
def test_late_estimates_are_pointed_out(data, delay):
    clean, enhanced = (
        [soundfile.read(path, dtype="int16")[0] for path in sorted((data / "voicebank" / signals).iterdir())]
        for signals in ("clean", "noisy")
    )
    late = [np.roll(signal, delay) for signal in enhanced]
    report = evaluate(clean, late, metrics="si_sdr", check_delay=True, align=False)
    cost = ffas_fast.si_sdr(clean, enhanced) - report["si_sdr"]
    assert set(report["delay"][cost > 1.1]) <= {delay}
    assert not report["delay"][cost < 0.9].any()
    assert ("misaligned" in str(report)) == bool(delay)


def test_the_interval_of_a_few_items_stays_within_the_metrics_range():
    clean = [synthesise_bursts(0), synthesise_bursts(1)]
    altered = [add_white_noise(clean[0], 1e-4), add_white_noise(clean[1], 0.3)]
    scores = evaluate(clean, altered, sample_rate=RATE, metrics="stoi,ssnr,l2").summary["systems"]["estimate"]
    assert (scores["stoi"]["interval"], scores["ssnr"]["interval"]) == ([-1, 1], [-10, 35])
    assert scores["l2"]["interval"][0] == 0 < scores["l2"]["mean"] < scores["l2"]["interval"][1]


def test_a_transcriber_that_spoils_its_clips_and_raises_costs_one_item():
    def modify_clips_and_raise(clips, sample_rate):
        texts = transcribe_lengths(clips, sample_rate)
        for clip in clips:
            clip += 1
        if min(map(len, clips)) < RATE:
            raise ValueError("too short")
        return texts

    clean = [synthesise_bursts(0), synthesise_bursts(1, RATE // 2)]
    report = evaluate(clean, clean, sample_rate=RATE, metrics="asr_wer", transcriber=modify_clips_and_raise)
    assert report["estimate_text"].tolist() == [f"size {RATE} soft", ""]


def test_an_error_of_the_model_stops_the_run():
    def raise_model_error(clips, sample_rate):
        raise ffas_fast.FfasError("the model has changed")

    with pytest.raises(ffas_fast.FfasError, match="has changed"):
        evaluate(
            synthesise_bursts(0),
            synthesise_bursts(0),
            sample_rate=RATE,
            metrics="asr_wer",
            transcriber=raise_model_error,
        )


def test_a_system_may_share_its_name_with_an_item():
    report = evaluate({"a": [1.0, 2, 3]}, {"a": {"a": [1.0, 2, 4]}}, metrics="snr")
    assert report.summary["systems"]["a"]["snr"]["mean"] == pytest.approx(11.46128)


def test_a_list_of_directories_is_refused(tmp_path):
    with pytest.raises(InputError, match="give systems as a dict"):
        evaluate(write(tmp_path / "a.wav", synthesise_bursts(0)), [tmp_path, tmp_path])


def test_groups_can_come_from_the_estimates_names():
    clean = {f"clean_fileid_{index}": synthesise_bursts(index) for index in range(4)}
    names = [f"book_snr{5 * (index % 2)}_fileid_{index}" for index in range(4)]
    complete = dict(zip(names, map(add_white_noise, clean.values()), strict=True))
    systems = {"partial": {name: complete[name] for name in names[1:]}, "whole": complete}
    report = evaluate(clean, systems, metrics="snr", group_pattern=r"snr\d+")
    means = {group["name"]: group["snr"]["whole"] for group in report.summary["groups"]}
    assert means == pytest.approx({"snr0": report["snr"][4::2].mean(), "snr5": report["snr"][5::2].mean()})
    assert report["id"][0] == "clean_fileid_0"
    with pytest.raises(InputError, match="finds nothing in the id 'clean_fileid_0'"):
        evaluate(clean, systems, metrics="snr", group_pattern="reverb")


@pytest.mark.parametrize("argument", ["reference", "estimate", "mixture"])
def test_saving_spares_the_lists_that_were_read(tmp_path, argument):
    soundfile.write(tmp_path / "a.wav", synthesise_bursts(0), RATE)
    (tmp_path / "ffas-audio.csv").write_text(listed := f"a {tmp_path / 'a.wav'}\n")
    (tmp_path / "wav.scp").symlink_to(tmp_path / "ffas-audio.csv")
    inputs = dict.fromkeys(("reference", "estimate", "mixture"), tmp_path) | {argument: tmp_path / "wav.scp"}
    with pytest.raises(InputError, match="is an input"):
        evaluate(**inputs, metrics="snr").save(tmp_path, overwrite=True)
    assert (tmp_path / "ffas-audio.csv").read_text() == listed
