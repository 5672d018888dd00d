"""How the jobs load, identify and feed a model."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

import ffas_fast
from ffas_fast.jobs.running import inference
from tests.commands import run_ffas

MODEL = """
from pathlib import Path
from model_weights import PATH

def run(clips, sample_rate):
    return [Path(PATH).read_text()] * len(clips)
"""
COMMANDS = {
    "transcribe scenes/near -o out/rows.jsonl": "out/rows.jsonl",
    "benchmark scenes --transcripts reference.tsv --out out": "out/*/*/near.jsonl",
    "audio scenes/near scenes/near --metrics asr_wer --out out": "out/*.csv",
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("scenes/near").mkdir(parents=True)
    for name in "ab":
        soundfile.write(f"scenes/near/{name}.wav", np.random.default_rng(0).normal(0, 0.1, 24_000), 48_000)
    Path("reference.tsv").write_text("id\ttext\na\tfirst\nb\tfirst\n")
    Path("model_source.py").write_text(MODEL)
    Path("model_weights.py").write_text("PATH = 'weights.txt'")
    Path("weights.txt").write_text("first")
    yield
    for module in "model_source", "model_weights":
        sys.modules.pop(module, None)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_functions_transcripts_are_reused_only_under_an_unchanged_signature(command):
    def run_with_weights(weights):
        Path("weights.txt").write_text(weights)
        assert run_ffas(f"{command} --model model_source:run").exit_code == 0
        return "".join(path.read_text() for path in Path().glob(COMMANDS[command]))

    assert "alpha" in run_with_weights("alpha")
    assert "bravo" in run_with_weights("bravo")
    sys.modules["model_source"].run.signature = "1"
    assert "charlie" in run_with_weights("charlie")
    assert "charlie" in run_with_weights("delta")
    sys.modules["model_source"].run.signature = "2"
    assert "delta" in run_with_weights("delta")


def test_two_functions_with_one_signature_keep_their_own_transcripts():
    models = {word: lambda clips, rate, word=word: [word] * len(clips) for word in ("first", "second")}
    for model in models.values():
        model.signature = "same"
    for _ in range(2):
        ffas_fast.benchmark("scenes", models, transcripts="reference.tsv", out="out")
        for word in models:
            (manifest,) = Path("out").glob(f"*/{word}/near.jsonl")
            assert {json.loads(line)["pred_text"] for line in manifest.read_text().splitlines()} == {word}


@pytest.mark.parametrize(
    ("model", "path"),
    [("model_source:run", "model_source.py"), ("model_source:run", "model_weights.py"), ("checkpoint", "checkpoint/x")],
)
def test_a_models_files_are_never_replaced(model, path):
    Path("checkpoint").mkdir()
    Path("checkpoint/x").write_text("{}")
    content = Path(path).read_text()
    result = run_ffas(f"transcribe scenes/near -o {path} --model {model} --overwrite")
    assert (result.exit_code, Path(path).read_text()) == (2, content)
    assert "is an input" in result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_a_checkpoints_audio_is_resampled_off_the_thread_that_runs_it(command, tiny, monkeypatch):
    threads, resample = [], inference.resample
    monkeypatch.setattr(
        inference, "resample", lambda *audio: threads.append(threading.current_thread()) or resample(*audio)
    )
    assert run_ffas(f"{command} --model {tiny}").exit_code == 0
    assert threads
    assert threading.current_thread() not in threads
    (expected,) = ffas_fast.Transcriber(tiny)(*soundfile.read("scenes/near/a.wav", dtype="float32"))
    assert expected
    assert expected in "".join(path.read_text() for path in Path().glob(COMMANDS[command]))


def test_the_command_exits_quietly_after_triton_was_imported(tiny):
    pytest.importorskip("triton")
    program = "import triton; from ffas_fast.cli import main; main()"
    arguments = "transcribe", "scenes/near", "-o", "rows.jsonl", "--model", tiny
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_models_invalid_result_is_not_saved():
    models = {
        "bad": lambda clips, rate: [{"key": "SECRET"}] * len(clips),
        "good": lambda clips, rate: ["a"] * len(clips),
    }
    report = ffas_fast.benchmark("scenes", models, transcripts="reference.tsv")
    assert "SECRET" in report.failures[0]["reason"]
    report.save("out")
    assert not [path for path in Path("out").iterdir() if "SECRET" in path.read_text("utf-8")]
