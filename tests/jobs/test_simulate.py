import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ffas_fast import InputError, simulate
from ffas_fast.jobs.simulation import scene_directory, scenes
from tests.commands import run_ffas

RATE = 16_000
FAR = ("high_snr", "mid_snr", "low_snr")


def make_noise(seed, size, level=0.05):
    return np.random.default_rng(seed).normal(0, level, size)


def save_audio(name, samples, rate=RATE, subtype="PCM_16"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(name, samples, rate, subtype)


def read_samples(name):
    return soundfile.read(name)[0]


def make_response(size=2000, **gains):
    response = np.zeros(size)
    for name, gain in gains.items():
        response[int(name[2:])] = gain
    return response


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.wav", "b.1.flac", "x/y/c.wav"]):
        save_audio(f"speech/{name}", make_noise(seed, 6000 + 1001 * seed))
    save_audio("rirs/one.wav", make_response(at300=0.4, at900=0.8))
    save_audio("rirs/two.wav", make_response(at7=-0.5, at50=0.1))
    save_audio("noise/long.wav", make_noise(10, 30_000) + 0.2)
    save_audio("noise/short.wav", make_noise(11, 700))


def run_simulation(speech="speech", **options):
    return simulate(speech, **{"rirs": "rirs", "noise": "noise", "out": "out"} | options)


def read_manifest(out="out"):
    return list(map(json.loads, Path(out, "manifest.jsonl").read_text("utf-8").splitlines()))


def read_tree(directory):
    return {path.relative_to(directory): path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def rebuild_scene(row):
    """A far-field file from its manifest row alone."""
    dry = read_samples(row["speech"])
    wet = np.convolve(dry, read_samples(row["rir"]))[row["direct_path"] :][: len(dry)]
    noise = read_samples(row["noise"]).take(row["noise_start"] + np.arange(len(dry)), mode="wrap")
    noise -= noise.mean()
    mixed = wet / np.linalg.norm(wet) + noise / np.linalg.norm(noise) / 10 ** (row["snr"] / 20)
    return row["gain"] * np.linalg.norm(dry) * mixed


@pytest.mark.parametrize("noise", ["noise/long.wav", "noise/short.wav"])
def test_the_manifest_describes_every_sample(noise):
    report = run_simulation(noise=noise)
    rows = read_manifest()
    assert [row["id"] for row in rows[::4]] == ["a", "b.1", "x/y/c"]
    assert list(report["audio_filepath"]) == [row["audio_filepath"] for row in rows]
    for row in rows:
        written = read_samples(Path("out", row["audio_filepath"]))
        if row["condition"] == "near":
            assert np.array_equal(written, read_samples(row["speech"]))
        else:
            assert np.abs(written - rebuild_scene(row)).max() < 2**-23
            assert row["direct_path"] == {"one": 300, "two": 7}[Path(row["rir"]).stem]


def test_snrs_lie_in_the_leaderboards_bands():
    report = run_simulation([make_noise(0, 300)] * 60, sample_rate=RATE)
    high, mid, low = (report["snr"][report["condition"] == name] for name in FAR)
    assert high.min() > 14 and mid.min() >= 8 and mid.max() <= 12 and low.max() < 6
    assert len(set(mid)) > 40
    assert len(set(report["rir"]) - {None}) == len(set(report["noise"]) - {None}) == 2


def test_a_scene_depends_only_on_the_seed_and_its_own_item():
    run_simulation(threads=3)
    run_simulation(threads=1, out="serial")
    run_simulation(seed=1, out="reseeded")
    assert read_tree("out") == read_tree("serial")
    assert read_tree("out/low_snr")[Path("a.wav")] != read_tree("reseeded/low_snr")[Path("a.wav")]
    run_simulation("speech/b.1.flac", out="alone")
    run_simulation({"b.1": read_samples("speech/b.1.flac")}, sample_rate=RATE, out="arrays")
    for name in FAR:
        assert len({Path(out, name, "b.1.wav").read_bytes() for out in ("out", "alone", "arrays")}) == 1


@pytest.mark.parametrize("rate", [8000, 22_050, 44_100, 48_000])
@pytest.mark.parametrize("direct", [0, 101])
def test_other_rates_stay_aligned_to_a_fraction_of_a_sample(rate, direct):
    times = np.arange(4000) / RATE
    dry = np.sin(2 * np.pi * 3000 * times) * np.hanning(len(times)) / 4
    wet = scenes.reverberate(dry, RATE, make_response(**{f"at{direct}": 1}), rate, direct)
    assert np.abs(wet / scenes.compute_rms(wet) - dry / scenes.compute_rms(dry)).max() < 1e-3


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_noise_keeps_its_pitch_and_speech_its_rate(rate):
    save_audio("tone.wav", np.sin(2 * np.pi * 1000 * np.arange(rate // 10) / rate) / 2, rate)
    run_simulation(noise="tone.wav")
    written, written_rate = soundfile.read("out/low_snr/a.wav")
    assert (len(written), written_rate) == (6000, RATE)
    assert np.abs(np.fft.rfft(written)).argmax() * RATE / len(written) == 1000


def test_loud_speech_is_scaled_and_not_clipped():
    save_audio("loud.wav", make_noise(0, 5000, 3.0), subtype="FLOAT")
    run_simulation("loud.wav")
    for row in read_manifest():
        written = read_samples(Path("out", row["audio_filepath"]))
        expected = row["gain"] * read_samples("loud.wav") if row["condition"] == "near" else rebuild_scene(row)
        assert np.abs(written).max() == pytest.approx(0.99, abs=1e-6)
        assert np.abs(written - expected).max() < 2**-23


def test_the_first_channel_of_a_response_is_used_and_the_report_says_so():
    save_audio("array.wav", np.stack([read_samples("rirs/one.wav"), *[read_samples("rirs/two.wav")] * 7], 1))
    assert "first channel of array.wav" in str(run_simulation(rirs="array.wav"))
    run_simulation(rirs="rirs/one.wav", out="mono")
    assert read_tree("out/mid_snr") == read_tree("mono/mid_snr")


def test_silent_noise_segments_are_redrawn():
    report = run_simulation(noise=[np.concatenate([make_noise(0, 5000), np.zeros(30_000)])], sample_rate=RATE)
    assert not report.failures
    assert np.nanmax(report["noise_start"]) < 5000


def test_invalid_speech_fails_independently():
    Path("speech/broken.wav").write_text("not audio")
    save_audio("speech/nan.wav", [0.1, np.nan], subtype="FLOAT")
    save_audio("speech/silent.wav", np.zeros(99))
    save_audio("speech/stereo.wav", make_noise(0, (999, 2)))
    result = run_ffas("simulate speech --rirs rirs --noise noise --out out --json")
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["utterances"], len(read_tree("out"))) == (1, 3, 14)
    causes = ["cannot read", "NaN", "silent", "--channel"]
    assert all(cause in row["reason"] for cause, row in zip(causes, summary["failures"], strict=True))
    assert (
        run_ffas("simulate speech/stereo.wav --rirs rirs --noise noise --out out --channel 1 --overwrite").exit_code
        == 0
    )
    assert np.array_equal(read_samples("out/near/stereo.wav"), read_samples("speech/stereo.wav")[:, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rirs": "absent"}, "cannot read absent"),
        ({"rirs": [np.zeros(9)], "sample_rate": RATE}, r"rirs\[0\] is silent"),
        ({"noise": [[0.1, np.inf]], "sample_rate": RATE}, r"noise\[0\] has a NaN"),
        ({"noise": [make_noise(0, 99)]}, "sample_rate is needed"),
        ({"noise": [make_noise(0, 99)], "sample_rate": 16}, "sample_rate must be"),
        ({"rirs": np.ones((3, 8, 999)), "sample_rate": RATE}, "one channel of each"),
        ({"speech": {"../a": make_noise(0, 99)}, "sample_rate": RATE}, "inside the output directory"),
        ({"speech": {"/a": make_noise(0, 99)}, "sample_rate": RATE}, "inside the output directory"),
        ({"seed": 1.5}, "seed must be"),
        ({"channel": "all"}, "channel must be"),
        ({"out": "rirs/one.wav"}, "not a (folder|directory)"),
    ],
)
def test_invalid_input_is_rejected_before_anything_is_written(options, message):
    with pytest.raises(InputError, match=message):
        run_simulation(**options)
    assert not Path("out").exists()


def test_an_unreadable_noise_stops_the_command():
    Path("noise/broken.wav").write_text("not audio")
    result = run_ffas("simulate speech --rirs rirs --noise noise --out out")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "broken.wav" in result.stderr


def test_a_rerun_removes_the_previous_output():
    run_simulation()
    Path("out/near.jsonl").write_text("mine")
    run_simulation("speech/a.wav", overwrite=True)
    names = {".ffas-simulate.ffas", "manifest.jsonl", "near.jsonl", *(f"{name}/a.wav" for name in ("near", *FAR))}
    assert set(read_tree("out")) == set(map(Path, names))


@pytest.mark.parametrize("name", ["near/a.wav", "low_snr", "manifest.jsonl"])
def test_the_users_own_files_are_never_replaced(name):
    path = Path("out", name)
    path.parent.mkdir(parents=True)
    path.write_text('{"audio_filepath": "near/a.wav"}')
    with pytest.raises(InputError, match="not written by this command"):
        run_simulation()
    assert list(read_tree("out")) == [Path(name)]


def test_inputs_are_never_replaced():
    run_simulation()
    with pytest.raises(InputError, match="is an input"):
        run_simulation("out/near")


def test_a_full_disk_preserves_the_previous_output(monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(28, "No space left on device")

    run_simulation()
    before = read_tree("out")
    monkeypatch.setattr(scene_directory, "write_manifest", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        run_simulation(seed=1)
    assert read_tree("out") == before


def test_real_rooms_keep_the_direct_path_at_lag_zero(data):
    for path in sorted((data / "rir").glob("rir*.wav")):
        run_simulation("speech/a.wav", rirs=path, noise=data / "noise")
        dry, far = read_samples("out/near/a.wav"), read_samples("out/high_snr/a.wav")
        assert np.abs(np.correlate(far, dry, "full")).argmax() == len(dry) - 1


def test_an_ascii_locale_gives_the_same_files():
    Path("wav.scp").write_text("远 speech/a.wav\n", "utf-8")
    run_simulation("wav.scp")
    before = read_tree("out")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    locale["PYTHONPATH"] = str(Path(scenes.__file__).parents[3])
    line = "-m ffas_fast simulate wav.scp --rirs rirs --noise noise --out out"
    subprocess.run([sys.executable, *line.split()], env=os.environ | locale, check=True)
    assert read_tree("out") == before
