import json
import subprocess
import sys

import pytest

from ffas_fast.jobs import transcribe
from ffas_fast.jobs.demo import SAMPLE
from tests.commands import run_ffas


def test_it_needs_no_extra(tmp_path):
    extras = ["torch", "transformers", "huggingface_hub", "pesq", "pandas", "matplotlib"]
    script = f"import sys; sys.modules |= dict.fromkeys({extras}); from ffas_fast.cli import main; main()"
    command = [sys.executable, "-c", script, "demo", "--json", "--out", tmp_path]
    summary = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    wers = [row["wer"] for row in summary["conditions"].values()]
    stois = [row["stoi"]["mean"] for row in summary["audio"]["systems"].values()]
    assert wers[0] < wers[1] < wers[2] < wers[3]
    assert stois[0] > stois[1] > stois[2]
    assert summary["transcripts"] == "stored output of facebook/wav2vec2-base-960h"
    assert "rtfx" not in summary
    assert sorted(path.stem for path in tmp_path.glob("*.json")) == ["ffas-audio", "ffas-score"]


def test_the_commands_that_it_shows_give_the_reports_that_it_shows(monkeypatch):
    shown = run_ffas("demo").stdout
    monkeypatch.chdir(SAMPLE)
    commands = [line.split()[2:] for line in shown.splitlines() if line.startswith("$ ffas")]
    assert [command[0] for command in commands] == ["score", "audio"]
    for command in commands:
        result = run_ffas(" ".join(command))
        assert result.exit_code == 0
        assert result.stdout in shown


def test_live_scores_what_the_model_says_now(monkeypatch):
    class Deaf:
        device, signature, fingerprint, is_identified = "cpu", "", "", True

        def __call__(self, clips, rate):
            return [""] * len(clips)

    monkeypatch.setattr(transcribe, "_load_cached_model", lambda settings: Deaf())
    summary = json.loads(run_ffas("demo --live --json").stdout)
    assert summary["ffas"] == pytest.approx(0.5)
    assert summary["rtfx"] > 0
    assert summary["transcripts"].startswith("live")


def test_the_sample_is_under_a_megabyte():
    assert sum(path.stat().st_size for path in SAMPLE.rglob("*") if path.is_file()) < 1e6
