"""What a saved report and stdout must not hold."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ffas_fast import evaluate
from ffas_fast.cli import audio
from ffas_fast.cli.messages import replace_parameters_with_flags
from tests.commands import run_ffas
from tests.jobs.audio_files import write_signals

MODELS = """
import atexit, ctypes, os, sys

def picky(clips, rate):
    if any(len(clip) == 801 for clip in clips):
        raise ValueError("https://example.invalid/v1?key=SECRET")
    return ["a"] * len(clips)

def broken(clips, rate):
    raise ValueError("key=SECRET")

class Unloadable:
    def __init__(self):
        raise OSError("key=SECRET")

def chatty(clips, rate):
    print("Python")
    print("original", file=sys.__stdout__)
    os.write(1, b"descriptor")
    if os.name == "posix":
        ctypes.CDLL(None).printf(b"buffered in C")
    atexit.register(print, "exit hook")
    return ["a"] * len(clips)
"""


@pytest.fixture(autouse=True)
def scenes(tmp_path, monkeypatch):
    (tmp_path / "working").mkdir()
    monkeypatch.chdir(tmp_path / "working")
    monkeypatch.syspath_prepend(tmp_path / "working")
    monkeypatch.setattr("ffas_fast.jobs.ranking.report.LeaderboardReport.save_plots", lambda *_, **__: None)
    Path("leaky.py").write_text(MODELS)
    Path("ref.csv").write_text("id,text\n0,a\n1,a\n2,a\n")
    for name in "near", "far":
        write_signals(tmp_path / "my scenes" / name, [np.sin(np.arange(size)) / 2 for size in (800, 801, 802)])
    yield tmp_path / "my scenes"
    sys.modules.pop("leaky", None)


def read_reports(directory):
    return [path.read_text("utf-8") for path in directory.glob("ffas-*") if path.suffix != ".journal"]


def test_an_audio_report_holds_no_recording_absolute_path_or_exception_text(scenes, tmp_path):
    (scenes / "far/0.wav").write_text("not audio")
    result = run_ffas("audio --metrics snr,asr_wer --model leaky:picky --out out", scenes / "near", scenes / "far")
    assert (result.exit_code, "SECRET" in result.stdout) == (1, True)
    documents = read_reports(Path("out"))
    assert not any(text in document for text in ("SECRET", str(tmp_path), "data:audio") for document in documents)
    assert sum("far/0.wav" in document and "ValueError" in document for document in documents) == 4
    run_ffas("audio --metrics snr --embed-audio --out out", scenes / "near", scenes / "far")
    assert "data:audio" in Path("out/ffas-audio.html").read_text("utf-8")


def test_a_benchmark_and_a_users_metric_save_only_the_exception_type(scenes, tmp_path):
    def failing(reference, estimate, sample_rate):
        raise KeyError("SECRET")

    models = "--model leaky:picky --model leaky:broken --model leaky:Unloadable"
    result = run_ffas(f"benchmark --transcripts ref.csv {models} --json", scenes, "--out", tmp_path / "out")
    assert (result.exit_code, "SECRET" in result.stdout, "SECRET" in result.stderr) == (1, False, True)
    evaluate(scenes / "near", scenes / "far", metrics=failing).save(tmp_path / "out")
    assert len(documents := read_reports(tmp_path / "out")) == 10
    assert not any(text in document for text in ("SECRET", str(tmp_path)) for document in documents)
    assert not any("SECRET" in path.read_text() for path in tmp_path.glob("out/transcripts/*/*.jsonl"))


def test_stdout_is_valid_json_however_a_model_prints(scenes):
    command = [sys.executable, "-m", "ffas_fast", "benchmark", scenes, "--transcripts", "ref.csv"]
    result = subprocess.run([*command, "--model", "leaky:chatty", "--json"], capture_output=True, check=True, text=True)
    assert json.loads(result.stdout)["models"][0]["ffas"] == 1
    assert all(text in result.stderr for text in ("Python", "original", "descriptor", "exit hook"))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass align=True, or align=False and max_trim=inf.", "Pass --align, or --no-align and --max-trim inf."),
        ('give `mixture`, id_pattern or channel="mean"', "give --mixture, --id-pattern or --channel mean"),
        ("Set format to 'kaldi'", "Set --format to 'kaldi'"),
        ("the id 'id_pattern' in worst=3/id_pattern/max_trim.wav needs sample_rate", None),
    ],
)
def test_parameters_become_flags_and_users_text_stays(message, expected):
    assert replace_parameters_with_flags(message, audio.command) == (expected or message)
