import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ffas_fast
from tests.commands import run_ffas


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "ref.txt": "u1 a b c\nu2 é\n",
        "near.txt": "u2 é\nu1 A b c\n",
        "snr=5/text": "u1 a x c\nu2\n",
        "snr=9/text": "u1 a b c\nu2\n",
        "short.txt": "u1 a\n",
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")


def run_python(*arguments, **environment):
    environment = {**os.environ, "PYTHONPATH": str(Path(ffas_fast.__file__).parent.parent), **environment}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=True).stdout


def test_json_is_alone_on_stdout_and_equals_the_saved_file():
    result = run_ffas("score ref.txt near.txt far=snr=5/text --weights far=3,near=1 --json --out out")
    summary = json.loads(result.stdout)
    assert (result.exit_code, result.stderr) == (0, "")
    assert summary["ffas"] == pytest.approx(1 / 1.375)
    assert summary == json.loads(Path("out/ffas-score.json").read_text())


def test_files_with_one_stem_are_named_by_directory():
    summary = json.loads(run_ffas("score ref.txt snr=5/text snr=9/text a=b=near.txt --json").stdout)
    assert list(summary["conditions"]) == ["snr=5", "snr=9", "a=b"]


def test_the_table():
    lines = run_ffas("score ref.txt near.txt snr=5/text --normalize none").stdout.splitlines()
    assert lines[2].split()[:2] + lines[2].split()[-2:] == ["near", "25.00%", "16.67%", "1.0000"]
    assert "FFAS 0.7273; worst condition: text, WER 50.00%" in lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("short.txt", "missing 1 id: 'u2'"),
        ("a=absent\x1b.txt", r"cannot read absent\x1b.txt"),
        ("snr=7/text", "cannot read 7/text"),
        ("a=near.txt a=short.txt", "both named 'a'"),
        ("a=", "names no file"),
        ("near.txt --weights x", "is not like"),
        ("near.txt --weights 1,2", "one weight each"),
        ("near.txt --encoding x", "not a known text encoding"),
        ("near.txt --speed-weight 1", "duration and time"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    result = run_ffas(f"score --json ref.txt {arguments}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_warmup():
    assert run_ffas("warmup").stdout.startswith("Ready")


def test_help_loads_nothing_heavy():
    script = "import sys, ffas_fast.cli as c; c.main(['--help'], standalone_mode=False); print(*sys.modules)"
    assert not {b"numpy", b"numba", b"torch", b"pandas"} & set(run_python("-c", script).split())


def test_an_ascii_locale():
    Path("near.txt").rename("远.txt")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert b"has WER 0.00%" in run_python("-m", "ffas_fast", "score", "ref.txt", "远.txt", **locale)


def test_an_utterance_of_a_plain_file_is_named_by_its_line():
    Path("reference.txt").write_text("shut the door\nopen the gate\n")
    Path("hypothesis.txt").write_text("shut the door\nopen a gate\n")
    assert "Line 2 (errors: 1" in run_ffas("compare reference.txt hypothesis.txt").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--baseline absent", "baseline is 'absent'"),
        ("--metrics pesq", "[pesq]"),
        ("--transcripts absent.txt", "cannot read absent.txt"),
        ("", "loading mine on cpu"),
    ],
)
def test_audio_loads_the_model_after_its_checks(monkeypatch, options, message):
    def load(model, device):
        raise ffas_fast.InputError(f"loading {model} on {device}")

    monkeypatch.setattr("ffas_fast.asr.Transcriber", load)
    monkeypatch.setitem(sys.modules, "pesq", None)
    Path("a.wav").touch()
    result = run_ffas(f"audio a.wav a.wav --model mine --device cpu {options}")
    assert result.exit_code == 2
    assert message in result.stderr
