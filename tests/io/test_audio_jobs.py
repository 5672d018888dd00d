"""Audio listings, segments and unreadable files, through the commands."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ffas_fast.jobs.evaluation.evaluate import evaluate
from tests.commands import run_ffas

RATE = 16_000
NOISE = np.random.default_rng(0).normal(0, 0.1, (2, RATE))
# It transcribes a clip as its first sample, in tenths, and its length in seconds.
MODEL = """
def run(clips, rate):
    return [f"level {round(10 * clip[0])} for {len(clip) / rate:g}" for clip in clips]
run.signature = "1"
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def write_audio(name, samples=NOISE[0], rate=RATE):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(name, samples, rate)


def get_failures(**options):
    return evaluate("ref", "est", metrics="snr", **options).summary["failures"]


@pytest.mark.parametrize("toolkit", ["nemo", "wenet"])
def test_transcribed_segments_score_against_their_manifest(toolkit):
    write_audio("call.wav", np.repeat([0.1, 0.2, 0.3, 0.4], RATE))
    Path("level_model.py").write_text(MODEL)
    # The second run changes only a duration, so the journal must not supply that row.
    for first_duration in 1, 0.5:
        segments = [(2, first_duration), (0, 1.5), (3, 1)]
        rows = [
            {"text": f"level {start + 1} for {duration}"}
            | (
                {"audio_filepath": "call.wav", "offset": start, "duration": duration}
                if toolkit == "nemo"
                else {"key": f"u{start}", "wav": "call.wav", "start": start, "end": start + duration}
            )
            for start, duration in segments
        ]
        Path("manifest.jsonl").write_text("\n".join(map(json.dumps, rows)))
        assert run_ffas("transcribe manifest.jsonl -o out.jsonl --model level_model:run").exit_code == 0
        report = json.loads(run_ffas("score manifest.jsonl out.jsonl --json").stdout)
        assert (report["utterances"], report["conditions"]["out"]["wer"]) == (3, 0)


def test_an_unsupported_file_fails_by_name():
    for directory in "ref", "est":
        write_audio(f"{directory}/one.wav", NOISE[0] + (directory == "est") * NOISE[1])
        Path(directory, "two.m4a").write_bytes(b"\0\0\0\x1cftypM4A " + bytes(200))
    [failure] = get_failures()
    assert failure["id"] == "two"
    assert "two.m4a: .m4a files are not supported; convert it" in failure["reason"]
    write_audio("ref/two.wav")
    write_audio("est/two.flac", NOISE.sum(0))
    assert not get_failures()


@pytest.mark.parametrize("options", [{}, {"resample": 8000}])
@pytest.mark.parametrize("rate", [16, 16_000_000])
def test_an_impossible_sample_rate_fails_only_its_item(rate, options):
    for directory in "ref", "est":
        write_audio(f"{directory}/one.wav", NOISE[0] + (directory == "est") * NOISE[1])
        write_audio(f"{directory}/two.wav", rate=rate)
    [failure] = get_failures(**options)
    assert failure["id"] == "two"
    assert f"its header states {rate} Hz" in failure["reason"]


def test_one_source_of_a_separation_set_is_refused():
    for index in 0, 1:
        write_audio(f"ref/s{index + 1}/a.wav", NOISE[index])
        write_audio(f"est/s{index + 1}/a.wav", NOISE[1 - index] + NOISE[index] / 10)
    for arguments in "ref/s1 est/s1", "ref/s2/ ./est/s1":
        result = run_ffas(f"audio {arguments} --metrics snr")
        assert result.exit_code == 2
        assert "parent directories, ref and est," in " ".join(result.stderr.split())
    assert evaluate("ref", "est", metrics="snr").summary["systems"]["est"]["snr"]["mean"] == pytest.approx(20, abs=0.1)
    Path("est/s2").rename("est/speech")
    assert run_ffas("audio ref/s1 est/speech --metrics snr").exit_code == 0
